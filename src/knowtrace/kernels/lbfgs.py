"""Limited-memory BFGS with a diagonal preconditioner, for models with many thousands of parameters.

SciPy's takes no preconditioner that changes on the way, and its own work would outweigh a pass over the log.
"""

from collections.abc import Callable

import numpy as np

from knowtrace.core.progress import advance_progress
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.compiler import inner, kernel

_MEMORY, _WINDOW, _LONGEST_MOVE = 8, 5, 2.0


def maximise(
    evaluate: Callable[[Floats], tuple[float, Floats]], curvature: Callable[[Floats], Floats], x: Floats,
    iterations: int, tolerance: float,
) -> tuple[Floats, bool]:  # fmt: skip
    """The best point found, and whether the last few steps gained under `tolerance` each."""
    value, gradient = evaluate(x)
    values, pairs, stored, diagonal = [value], np.empty((_MEMORY, 2, len(x))), 0, curvature(x)
    direction = np.empty(len(x))
    for iteration in range(1, iterations + 1):
        promised = _two_loops(pairs, stored, diagonal, gradient, np.empty((2, _MEMORY)), direction)
        step = _LONGEST_MOVE / max(direction.max(), -direction.min(), _LONGEST_MOVE)
        while (trial := evaluate(moved := x + step * direction))[0] < value + 1e-4 * step * promised:
            step *= 0.3
            if step * promised < 1e-3 * tolerance:
                return x, True
        change = gradient - trial[1]
        if np.einsum("i,i", direction, change) > 1e-6 * promised:
            pairs[stored % _MEMORY, 0], pairs[stored % _MEMORY, 1] = moved - x, change
            stored += 1
        x, (value, gradient) = moved, trial
        values.append(value)
        advance_progress(1)
        if iteration >= _WINDOW and value - values[-1 - _WINDOW] <= _WINDOW * tolerance:
            return x, True
        if iteration in (4, 12, 36):
            diagonal = curvature(x)
    return x, False


@inner
def _dot(a: Floats, b: Floats) -> float:
    """Not BLAS's, whose sum depends on the number of threads. Four sums hide the latency of adding."""
    s0 = s1 = s2 = s3 = 0.0
    for i in range(0, len(a) - 3, 4):
        j = np.uint64(i)
        s0, s1 = s0 + a[j] * b[j], s1 + a[j + np.uint64(1)] * b[j + np.uint64(1)]
        s2, s3 = s2 + a[j + np.uint64(2)] * b[j + np.uint64(2)], s3 + a[j + np.uint64(3)] * b[j + np.uint64(3)]
    for i in range(len(a) // 4 * 4, len(a)):
        s0 += a[i] * b[i]
    return s0 + s1 + s2 + s3


@kernel
def _two_loops(pairs: Floats, stored: int, diagonal: Floats, gradient: Floats, scratch: Floats, out: Floats) -> float:
    """Set `out` to the next direction, and give its product with the gradient."""
    oldest, size, scale = max(stored - _MEMORY, 0), len(out), 0.3
    if stored:
        step, change = pairs[(stored - 1) % _MEMORY, 0], pairs[(stored - 1) % _MEMORY, 1]
        for i in range(size):
            out[i] = change[i] / diagonal[i]
        scale = _dot(step, change) / _dot(out, change)
    for i in range(size):
        out[i] = gradient[i]
    for pair in range(stored - 1, oldest - 1, -1):
        step, change, slot = pairs[pair % _MEMORY, 0], pairs[pair % _MEMORY, 1], pair % _MEMORY
        scratch[0, slot] = _dot(step, change)
        amount = scratch[1, slot] = _dot(step, out) / scratch[0, slot]
        for i in range(size):
            out[i] -= amount * change[i]
    for i in range(size):
        out[i] *= scale / diagonal[i]
    for pair in range(oldest, stored):
        step, change, slot = pairs[pair % _MEMORY, 0], pairs[pair % _MEMORY, 1], pair % _MEMORY
        amount = scratch[1, slot] - _dot(change, out) / scratch[0, slot]
        for i in range(size):
            out[i] += amount * step[i]
    return _dot(out, gradient)
