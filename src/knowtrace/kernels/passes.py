"""Passes over a log that give a richer model's log-likelihood and its gradient.

The log-likelihood sums each answer's log probability given the student's earlier steps. The log is cut into fixed
parts with sums of their own, so the result does not depend on the number of threads. With `squares`, a pass sums
the squares of the gradient's terms instead, which estimates the curvature.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from knowtrace.core.levels import FACTORS, LEAST_DRIFT, RESTART
from knowtrace.core.parameters import NO_EVIDENCE, PRIOR
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.codes import numbered
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.derivatives import RESCALE_BELOW, Gradient, Point, add_slopes, backward, fill_row, forward
from knowtrace.kernels.grouping import sort_by_code
from knowtrace.kernels.lanes import Vectors, empty_vectors, lane, local_vectors, offset, splat, total, vectors
from knowtrace.kernels.threads import check_stop, in_threads
from knowtrace.kernels.timeline import Timeline

_MOST_PARTS, _ANSWERS_PER_CALL = 8, 1 << 20


def _cut(starts: Integers, sums_size: int) -> list[list[int]]:
    """Each part's groups, cut again so that Ctrl-C is seen. A part's sums must cost little beside its answers."""
    size = int(starts[-1])
    count = min(2 * (size // max(4 * sums_size, 1 << 18) + 1), _MOST_PARTS) if size > 1 << 13 else 1
    ends = [part * size // count for part in range(count + 1)]
    return [
        np.unique(np.searchsorted(starts, [*range(a, b, _ANSWERS_PER_CALL), b])).tolist() for a, b in pairwise(ends)
    ]


def _sum_parts(work: Callable[[int, int, int], None], cuts: list[list[int]], sums: Sequence[Sequence[Floats]]) -> None:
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


def _empty_gradient(skill_count: int, class_count: int) -> Gradient:
    return Gradient(empty_vectors(skill_count, 5), np.empty((class_count, FACTORS)), np.empty(2))


class CellPasses:
    """Without ability, sequences are independent, and a *cell's* answers (one skill, the same classes) are alike."""

    def __init__(self, timeline: Timeline, classes: Integers, skill_count: int, class_count: int) -> None:
        order, cells = sort_by_code(timeline.skills, skill_count)[0], timeline.skills
        for term in range(classes.shape[1]):  # A class implies its skill.
            own = np.where(classes[:, term] > 0, classes[:, term] + skill_count, timeline.skills)
            cells = numbered(cells * np.int64(skill_count + class_count) + own if term else own)[0]
        examples = np.empty(cells.max() + 1, np.int32)
        examples[cells] = np.arange(len(cells), dtype=np.int32)
        self._cells, self._skills, self._classes = cells[order], timeline.skills[examples], classes[examples]
        self._outcomes, self._starts = timeline.outcomes[order], np.flatnonzero(np.append(timeline.gaps[order], 0) == 0)
        self._cuts, self._rows = _cut(self._starts, len(examples)), np.empty((len(examples), FACTORS))
        self._frames = np.empty((len(self._cuts), np.diff(self._starts).max(), 4))
        self._sums = [(np.empty_like(self._rows), np.empty(1)) for _ in self._cuts]
        self._gradient = _empty_gradient(skill_count, class_count)

    def at(self, point: Point, squares: bool = False) -> Gradient:
        """The gradient, valid until the next call."""

        def work(part: int, first: int, stop: int) -> None:
            by_cell, log_likelihood = self._sums[part]
            arrays = self._outcomes, self._cells, self._starts[first : stop + 1], self._rows, self._frames[part]
            log_likelihood += _sum_sequences(*arrays, by_cell, squares)

        _fill_cells(point, self._skills, self._classes, self._rows)
        _sum_parts(work, self._cuts, self._sums)
        for array in self._gradient:
            array.fill(0.0)
        by_cell, self._gradient.scalars[:1] = self._sums[0]
        by_cell = np.sqrt(by_cell) if squares else by_cell
        _add_cells(point, self._skills, self._classes, self._rows, by_cell, self._gradient, squares)
        return self._gradient


@kernel
def _fill_cells(point: Point, skills: Integers, classes: Integers, rows: Floats) -> None:
    row = local_vectors(FACTORS)
    for cell in range(len(skills)):
        fill_row(point, np.uint32(skills[cell]), classes[cell], np.bool_(True), row)
        for slot in range(FACTORS):
            rows[cell, slot] = lane(row[slot], 0)


@kernel
def _add_cells(
    point: Point, skills: Integers, classes: Integers, rows: Floats, by_cell: Floats, sums: Gradient, squares: bool
) -> None:
    row, by = local_vectors(FACTORS), local_vectors(FACTORS)
    for cell in range(len(skills)):
        for slot in range(FACTORS):
            row[slot], by[slot] = splat(rows[cell, slot]), by_cell[cell, slot] * vectors(point.population)[0]
        add_slopes(point, np.uint32(skills[cell]), classes[cell], np.bool_(True), row, by, sums, squares)


@kernel
def _sum_sequences(
    outcomes: Integers, cells: Integers, starts: Integers, rows: Floats, frames: Floats, by_cell: Floats, squares: bool
) -> float:
    product, log_likelihood = 1.0, 0.0
    for sequence in range(len(starts) - 1):
        start, length = starts[sequence], starts[sequence + 1] - starts[sequence]
        met, known = rows[cells[start], PRIOR], rows[cells[start], RESTART]
        unknown = 1.0 - known
        for position in range(length):
            i, frame = np.uint64(start + position), frames[np.uint64(position)]
            chance, frame[1], frame[2], known, unknown = forward(
                rows[np.uint32(cells[i])], outcomes[i], met, known, unknown
            )
            frame[0], frame[3], met, product = met, 1.0 / chance, known, product * chance
            if product < RESCALE_BELOW:
                product, log_likelihood = 1.0, log_likelihood + math.log(product)
        by_met = by_known = by_learn = by_forget = by_guess = by_slip = 0.0
        for position in range(length - 1, -1, -1):
            i, frame = np.uint64(start + position), frames[np.uint64(position)]
            cell = np.uint32(cells[i])
            by = backward(rows[cell], outcomes[i], frame[0], frame[1], frame[2], by_met + by_known, frame[3])
            by_met, by_learn, by_forget = by[0], by_learn + by[1], by_forget + by[2]
            by_guess, by_slip, by_known = by_guess + by[3], by_slip + by[4], by[5]
            # The terms of a run in one cell are far from independent, so it is their sum that is squared.
            if position == 0 or cells[i - np.uint64(1)] != cells[i]:
                for slot, value in enumerate((by_learn, by_forget, by_guess, by_slip)):
                    by_cell[cell, slot + 1] += value * value if squares else value
                by_learn = by_forget = by_guess = by_slip = 0.0
        by_cell[cells[start], PRIOR] += by_met * by_met if squares else by_met
        by_cell[cells[start], RESTART] += by_known * by_known if squares else by_known
    return log_likelihood + math.log(product)


# What the pass with ability keeps for each answer, after its row, in which PRIOR is the belief that it met.
_KNOWN, _UNKNOWN, _NEXT_KNOWN, _NEXT_UNKNOWN, _BY_NEXT, _CHANCE, _WEIGHTS, _POSTERIOR, _BY_STEP, _BY_OWN = range(6, 16)
_FRAME = 16


class AbilityPasses:
    """The filter of `core.levels` and its reverse, with the ability levels side by side in the lanes."""

    def __init__(self, timeline: Timeline, classes: Integers, skill_count: int, class_count: int) -> None:
        self._timeline, self._classes, starts = timeline, classes, timeline.starts
        self._cuts = _cut(starts, 4 * class_count + 32 * skill_count)
        lengths = (np.diff(starts[cuts[0] : cuts[-1] + 1]).max(initial=0) for cuts in self._cuts)
        self._frames = [empty_vectors(int(length), _FRAME) for length in lengths]
        self._sums = [_empty_gradient(skill_count, class_count) for _ in self._cuts]

    def at(self, point: Point, squares: bool = False) -> Gradient:
        """The gradient, valid until the next call."""

        def work(part: int, first: int, stop: int) -> None:
            frames, sums = self._frames[part], self._sums[part]
            _sum_students(self._timeline, self._classes, point, first, stop, frames, sums, squares)

        _sum_parts(work, self._cuts, self._sums)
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
