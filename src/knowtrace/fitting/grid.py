"""Baker's brute force: least squares on a grid of 0.01, then on one of 0.001 around the best point.

The answer is that of trying every point, but whole boxes of points are ruled out by a bound on their sums.
"""

import numpy as np

from knowtrace.core import status
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.parameters import GUESS, LEARN, SLIP
from knowtrace.core.progress import advance_progress, begin_stage
from knowtrace.core.region import learn_limit_line
from knowtrace.fitting.job import Estimates, Job
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.box import HIGH
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.squares import histories, least_squares
from knowtrace.kernels.threads import in_threads

_COARSE, _FINE = np.arange(1, 100) / 100, np.arange(1, 1000) / 1000
_REACH = 0.0105  # The fine grid runs to the neighbouring coarse points.
_GUESSES_AT_BEST = 32


def estimate(job: Job) -> Estimates:
    sequences, problem, ceiling = job.log.sequences, job.problem(job.skills), job.options.ceiling
    sizes = np.diff(sequences.skill_offsets)
    tasks = [(sequences, k, problem.limits[k], job.skills[k]) for k in np.argsort(-sizes, kind="stable").tolist()]

    def search(task: tuple[Sequences, int, Floats, str | None]) -> tuple[str | None, tuple[Floats, str]]:
        source, index, limits, skill = task
        nodes = histories(source, index)
        if job.options.constraints == "half":
            limits = limits.copy()
            limits[HIGH, [GUESS, SLIP]] = limits[HIGH, [GUESS, SLIP]].clip(max=np.nextafter(0.5, 0))
        coarse = _best_point(nodes, [_axis(_COARSE, *ends) for ends in limits.T], ceiling)
        if coarse is None:
            whose = "" if skill is None else f" for skill {quoted(skill)}"
            raise KnowtraceError(f'No point of the grid meets bounds, fixed and constraints{whose}. Use method "auto".')
        allowed = [np.union1d(_axis(_FINE, *ends), value) for ends, value in zip(limits.T, coarse, strict=True)]
        near = [axis[np.abs(axis - value) < _REACH] for axis, value in zip(allowed, coarse, strict=True)]
        best = _best_point(nodes, near, ceiling)
        assert best is not None  # The coarse point is among these.
        at_end = any(len(axis) > 1 and value in (axis[0], axis[-1]) for axis, value in zip(allowed, best, strict=True))
        at_end = at_end or not _is_valid(best[None] + 0.001 * (np.arange(5) == LEARN), ceiling)[0]
        advance_progress(0 if skill is None else int(sizes[index]))
        return skill, (best, status.ON_BOUND if at_end else status.CONVERGED)

    begin_stage("Searching", len(job.log))
    pooled = job.pooled(lambda sample: search((sample, 0, job.problem([None]).limits[0], None))[1][0])
    found = dict(in_threads(search, tasks))
    parameters, statuses = zip(*(found[skill] for skill in job.skills), strict=True)
    return Estimates(np.array(parameters), pooled, list(statuses))


def _axis(grid: Floats, low: float, high: float) -> Floats:
    inside = grid[(grid >= low) & (grid <= high)]
    return inside if len(inside) else np.array([(low + high) / 2])


def _is_valid(points: Floats, ceiling: float) -> Flags:
    """Lowering any parameter keeps a point valid, so a box has a valid point exactly if its lowest corner is."""
    if not ceiling:
        return np.ones(len(points), np.bool_)
    top, slope = learn_limit_line(0.0, ceiling)
    return points[:, LEARN] <= top - slope * points[:, SLIP] / (1.0 - points[:, GUESS]) + 1e-12


def _best_point(nodes: Integers, axes: list[Floats], ceiling: float) -> Floats | None:
    """Branch and bound. A box is a first and a last index on each axis."""

    def points(indices: Integers) -> Floats:
        return np.column_stack([axis[indices[:, i]] for i, axis in enumerate(axes)])

    first, last = np.zeros((1, 5), np.int8), np.array([[len(axis) - 1 for axis in axes]], np.int8)
    best, least = None, np.inf
    while len(first):
        valid = _is_valid(points(first), ceiling)
        first, last = first[valid], last[valid]
        if not len(first):
            break
        bounds = least_squares(nodes, points(first), points(last))
        is_point = (first == last).all(axis=1)
        promising = np.argpartition(bounds, min(_GUESSES_AT_BEST, len(bounds) - 1))[:_GUESSES_AT_BEST]
        tried = points(first[[*promising, np.where(is_point, bounds, np.inf).argmin()]])
        sums = least_squares(nodes, tried, tried)
        if sums.min() < least:
            best, least = tried[sums.argmin()], sums.min()

        open_boxes = (bounds < least) & ~is_point
        first, last = first[open_boxes], last[open_boxes]
        widest = (last - first).max(initial=0)
        for i in range(5):
            halved = np.flatnonzero(2 * (last[:, i] - first[:, i]).astype(int) > widest // 2)
            upper_first, upper_last = first[halved], last[halved]
            last[halved, i] = first[halved, i] + (last[halved, i] - first[halved, i]) // 2
            upper_first[:, i] = last[halved, i] + 1
            first, last = np.concatenate([first, upper_first]), np.concatenate([last, upper_last])
    return best
