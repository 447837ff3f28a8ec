"""The gradient of a model with ability, student by student."""

import math

import numpy as np

from knowtrace.core.levels import FACTORS, LEAST_DRIFT, RESTART
from knowtrace.core.parameters import NO_EVIDENCE, PRIOR
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.derivatives import RESCALE_BELOW, Gradient, Point, add_slopes, backward, fill_row, forward
from knowtrace.kernels.lanes import Vectors, empty_vectors, lane, local_vectors, offset, splat, total, vectors
from knowtrace.kernels.passes import cut, empty_gradient, sum_parts
from knowtrace.kernels.timeline import Timeline

# What the pass with ability keeps for each answer, after its row, in which PRIOR is the belief that it met.
_KNOWN, _UNKNOWN, _NEXT_KNOWN, _NEXT_UNKNOWN, _BY_NEXT, _CHANCE, _WEIGHTS, _POSTERIOR, _BY_STEP, _BY_OWN = range(6, 16)
_FRAME = 16


class AbilityPasses:
    """The filter of `core.levels` and its reverse, with the ability levels side by side in the lanes."""

    def __init__(self, timeline: Timeline, classes: Integers, skill_count: int, class_count: int) -> None:
        self._timeline, self._classes, starts = timeline, classes, timeline.starts
        self._cuts = cut(starts, 4 * class_count + 32 * skill_count)
        lengths = (np.diff(starts[cuts[0] : cuts[-1] + 1]).max(initial=0) for cuts in self._cuts)
        self._frames = [empty_vectors(int(length), _FRAME) for length in lengths]
        self._sums = [empty_gradient(skill_count, class_count) for _ in self._cuts]

    def at(self, point: Point, squares: bool = False) -> Gradient:
        """The gradient, valid until the next call."""

        def work(part: int, first: int, stop: int) -> None:
            frames, sums = self._frames[part], self._sums[part]
            _sum_students(self._timeline, self._classes, point, first, stop, frames, sums, squares)

        sum_parts(work, self._cuts, self._sums)
        return self._sums[0]


@kernel
def _sum_students(
    timeline: Timeline, classes: Integers, point: Point, first: int, stop: int, frames: Floats, sums: Gradient,
    squares: bool,
) -> None:  # fmt: skip
    for student in range(first, stop):
        start, end = timeline.starts[student], timeline.starts[student + 1]
        sums.scalars[0] += _filter_student(timeline, classes, point, start, end, vectors(frames))
        sums.scalars[1] += _reverse_student(timeline, classes, point, start, end, vectors(frames), sums, squares)


@inner
def _filter_student(timeline: Timeline, classes: Integers, point: Point, start: int, end: int, frame: Vectors) -> float:
    population, drift = vectors(point.population)[0], max(point.drift, LEAST_DRIFT)
    weights, joint, product, log_likelihood = population, splat(0.0), 1.0, 0.0
    for i in range(np.uint64(start), np.uint64(end)):
        outcome, gap = timeline.outcomes[i], timeline.gaps[i]
        fill_row(point, np.uint32(timeline.skills[i]), classes[i], gap == 0, frame)
        if gap:
            previous = offset(frame, -_FRAME * gap)
            frame[PRIOR], known, unknown = previous[_NEXT_KNOWN], previous[_NEXT_KNOWN], previous[_NEXT_UNKNOWN]
        else:
            known, unknown = frame[RESTART], 1.0 - frame[RESTART]
        chances, frame[_KNOWN], frame[_UNKNOWN], frame[_NEXT_KNOWN], frame[_NEXT_UNKNOWN] = forward(
            frame, outcome, frame[PRIOR], known, unknown
        )
        chance, joint = total(weights * chances), joint + weights * chances
        frame[_CHANCE], frame[_WEIGHTS], frame[_BY_OWN], frame[_BY_NEXT] = chances, weights, 1.0 / chance, splat(0.0)
        product *= lane(chance, 0)
        if product < RESCALE_BELOW:
            product, log_likelihood = 1.0, log_likelihood + math.log(product)
        if timeline.step_sizes[i]:
            frame[_BY_STEP] = frame[_BY_OWN] if timeline.step_sizes[i] == 1 else 1.0 / total(joint)
            frame[_POSTERIOR], joint = joint * frame[_BY_STEP], splat(0.0)
            if outcome != NO_EVIDENCE:
                weights = (1.0 - drift) * frame[_POSTERIOR] + drift * population
        frame = offset(frame, _FRAME)
    return log_likelihood + math.log(product)


@inner
def _reverse_student(
    timeline: Timeline, classes: Integers, point: Point, start: int, end: int, frames: Vectors, sums: Gradient,
    squares: bool,
) -> float:  # fmt: skip
    """Add to `sums`, and give the derivative by drift."""
    population, by = vectors(point.population)[0], local_vectors(FACTORS)
    by_weights = by_joint = by_drift = splat(0.0)
    for position in range(end - 1, start - 1, -1):
        i, frame, by_chance = np.uint64(position), offset(frames, _FRAME * (position - start)), splat(0.0)
        outcome, gap = timeline.outcomes[i], timeline.gaps[i]
        if outcome != NO_EVIDENCE:
            if timeline.step_sizes[i]:
                by_drift += by_weights * (population - frame[_POSTERIOR])
                by_joint = (by_weights - total(by_weights * frame[_POSTERIOR])) * frame[_BY_STEP] * (1.0 - point.drift)
                by_weights = splat(0.0)
            by_weights += frame[_CHANCE] * (frame[_BY_OWN] + by_joint)
            by_chance = frame[_WEIGHTS] * (frame[_BY_OWN] + by_joint)
        by[0], by[1], by[2], by[3], by[4], by[5] = backward(
            frame, outcome, frame[PRIOR], frame[_KNOWN], frame[_UNKNOWN], frame[_BY_NEXT], by_chance
        )
        if gap:
            offset(frame, -_FRAME * gap)[_BY_NEXT] = by[PRIOR] + by[RESTART]
        add_slopes(point, np.uint32(timeline.skills[i]), classes[i], gap == 0, frame, by, sums, squares)
    return lane(total(by_drift), 0)
