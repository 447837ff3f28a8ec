"""Reading BKT parameters off a two-dimensional predictive state representation.

Its states are (1, s) for a number s. Two *transformation points*, values of s, stand for surely unknown and
surely known; in their basis the operators are the HMM's own matrices.
"""

import math
from typing import Any

from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.compiler import inner, kernel


def column_in_basis(m: Any, point: Any, unknown: Any, known: Any) -> tuple[Any, Any]:
    """The 2 x 2 matrix `m` applied to the state at `point`, as amounts of the two pure states.

    It serves one skill in the scan, and arrays of skills, with `m` as [row, column, skill].
    """
    mass, position = m[0, 0] + m[0, 1] * point, m[1, 0] + m[1, 1] * point
    return (known * mass - position) / (known - unknown), (position - unknown * mass) / (known - unknown)


_column_in_basis = inner(column_in_basis)


@kernel
def scan(
    transition: Floats, right: Floats, lowest: float, initial: float, highest: float, steps: int
) -> tuple[float, float, bool]:
    """Falakmasir et al., Figure 3: the transformation points, and whether they make all entries probabilities.

    Where none do, which the paper leaves open, the points with the least violation are returned.
    """
    step = (highest - initial) / steps
    unknown, best, least = lowest - step, highest, math.inf
    for i in range(1, steps + 1):
        known = initial + i * step
        stays, learns = _column_in_basis(transition, unknown, unknown, known)
        forgets, keeps = _column_in_basis(transition, known, unknown, known)
        # Only the diagonal of the observation matrix counts: the rest is zeroed.
        guess, success = (
            _column_in_basis(right, unknown, unknown, known)[0],
            _column_in_basis(right, known, unknown, known)[1],
        )
        violation = 0.0
        for entry in (stays, learns, forgets, keeps, guess, success):
            violation += 0.0 if 0.0 <= entry <= 1.0 else -entry if entry < 0.0 else entry - 1.0
        if violation == 0.0:
            return unknown, known, True
        if violation < least:
            best, least = known, violation
    return unknown, best, False
