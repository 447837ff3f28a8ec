"""The gradient of a model with classes but no ability, sequence by sequence."""

import math

import numpy as np

from knowtrace.core.levels import FACTORS, RESTART
from knowtrace.core.parameters import PRIOR
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.codes import numbered
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.derivatives import RESCALE_BELOW, Gradient, Point, add_slopes, backward, fill_row, forward
from knowtrace.kernels.grouping import sort_by_code
from knowtrace.kernels.lanes import lane, local_vectors, splat, vectors
from knowtrace.kernels.passes import cut, empty_gradient, sum_parts
from knowtrace.kernels.timeline import Timeline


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
        self._cuts, self._rows = cut(self._starts, len(examples)), np.empty((len(examples), FACTORS))
        self._frames = np.empty((len(self._cuts), np.diff(self._starts).max(), 4))
        self._sums = [(np.empty_like(self._rows), np.empty(1)) for _ in self._cuts]
        self._gradient = empty_gradient(skill_count, class_count)

    def at(self, point: Point, squares: bool = False) -> Gradient:
        """The gradient, valid until the next call."""

        def work(part: int, first: int, stop: int) -> None:
            by_cell, log_likelihood = self._sums[part]
            arrays = self._outcomes, self._cells, self._starts[first : stop + 1], self._rows, self._frames[part]
            log_likelihood += _sum_sequences(*arrays, by_cell, squares)

        _fill_cells(point, self._skills, self._classes, self._rows)
        sum_parts(work, self._cuts, self._sums)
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
