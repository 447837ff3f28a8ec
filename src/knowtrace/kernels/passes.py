"""What the passes that give a richer model's log-likelihood and gradient have in common.

The log-likelihood sums each answer's log probability given the student's earlier steps. The log is cut into fixed
parts with sums of their own, so the result does not depend on the number of threads. With `squares`, a pass sums
the squares of the gradient's terms instead, which estimates the curvature.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from knowtrace.core.levels import FACTORS
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.derivatives import Gradient
from knowtrace.kernels.lanes import empty_vectors
from knowtrace.kernels.threads import check_stop, in_threads

_MOST_PARTS, _ANSWERS_PER_CALL = 8, 1 << 20


def cut(starts: Integers, sums_size: int) -> list[list[int]]:
    """Each part's groups, cut again so that Ctrl-C is seen. A part's sums must cost little beside its answers."""
    size = int(starts[-1])
    count = min(2 * (size // max(4 * sums_size, 1 << 18) + 1), _MOST_PARTS) if size > 1 << 13 else 1
    ends = [part * size // count for part in range(count + 1)]
    return [
        np.unique(np.searchsorted(starts, [*range(a, b, _ANSWERS_PER_CALL), b])).tolist() for a, b in pairwise(ends)
    ]


def sum_parts(work: Callable[[int, int, int], None], cuts: list[list[int]], sums: Sequence[Sequence[Floats]]) -> None:
    """`work(part, first, stop)` adds to that part's sums. The first part's end up with the total."""

    def sum_part(part: int) -> None:
        for array in sums[part]:
            array.fill(0.0)
        for first, stop in pairwise(cuts[part]):
            check_stop()
            work(part, first, stop)

    in_threads(sum_part, range(len(cuts)))
    for other in sums[1:]:
        for array, more in zip(sums[0], other, strict=True):
            array += more


def empty_gradient(skill_count: int, class_count: int) -> Gradient:
    return Gradient(empty_vectors(skill_count, 5), np.empty((class_count, FACTORS)), np.empty(2))
