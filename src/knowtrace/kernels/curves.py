"""Fits p(j) = start * w(j) + end * (1 - w(j)) to counts of right answers by opportunity j.

w is exp(-rate * j), or (j + 1) ** -rate for the power law. For a given rate the problem is convex in start and
end, and van de Sande's range for A says just that both are probabilities. That leaves a search over the rate.
"""

import math

import numpy as np

from knowtrace.core.parameters import NO_EVIDENCE
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.threads import batches, in_threads

START, END, RATE, LOG_LIKELIHOOD, SQUARES = range(5)
ANSWERS, RIGHTS, PREDICTED = range(3)

_LEAST_LOG_RATE, _MOST_LOG_RATE, _RATES, _REFINEMENTS = math.log(1e-7), math.log(40.0), 40, 32
_EDGE = 1e-9


def by_opportunity(sequences: Sequences, chances: Floats | None = None) -> tuple[Floats, Integers]:
    """[opportunity, (ANSWERS, RIGHTS, PREDICTED)] skill after skill, and where each skill begins."""
    longest = np.maximum.reduceat(np.diff(sequences.starts), sequences.skill_starts[:-1])
    offsets = np.concatenate([[0], longest.cumsum()])
    counts = np.zeros((offsets[-1], 3))
    chances = np.empty(0) if chances is None else chances
    _count(sequences.outcomes, sequences.rows, sequences.starts, offsets[sequences.skills], chances, counts)
    return counts, offsets


@kernel
def _count(
    outcomes: Integers, rows: Integers, starts: Integers, firsts: Integers, chances: Floats, counts: Floats
) -> None:
    for sequence in range(len(firsts)):
        for i in range(starts[sequence], starts[sequence + 1]):
            if outcomes[i] != NO_EVIDENCE:
                slot = firsts[sequence] + i - starts[sequence]
                counts[slot, ANSWERS] += 1.0
                counts[slot, RIGHTS] += outcomes[i]
                counts[slot, PREDICTED] += chances[rows[i]] if len(chances) else 0.0


def fit_all(counts: Floats, offsets: Integers, power: bool, squares: bool) -> Floats:
    """[skill, (START, END, RATE, LOG_LIKELIHOOD, SQUARES)], by least squares or by maximum likelihood."""
    fits, weights = np.empty((len(offsets) - 1, 5)), np.empty(len(counts))

    def fit_batch(skills: range) -> None:
        _fit(counts, offsets[skills.start : skills.stop + 1], power, squares, weights, fits[skills.start : skills.stop])

    in_threads(fit_batch, batches(offsets * 100))  # An opportunity is as much work here as many answers elsewhere.
    return fits


@kernel
def _fit(all_counts: Floats, offsets: Integers, power: bool, squares: bool, all_weights: Floats, fits: Floats) -> None:
    for skill in range(len(fits)):
        counts, weights = (
            all_counts[offsets[skill] : offsets[skill + 1]],
            all_weights[offsets[skill] : offsets[skill + 1]],
        )
        least, best, best_start, best_end, start, end = math.inf, 0.0, 0.5, 0.5, 0.5, 0.5
        spacing = (_MOST_LOG_RATE - _LEAST_LOG_RATE) / (_RATES - 1)
        below = above = spacing
        # A sweep finds the right valley, and golden sections its floor. The last trial repeats the best.
        for trial in range(_RATES + _REFINEMENTS + 1):
            shift = 0.0 if trial == _RATES + _REFINEMENTS else 0.382 * (above if above > below else -below)
            log_rate = _MOST_LOG_RATE - trial * spacing if trial < _RATES else best + shift
            rate = math.exp(log_rate)
            for j in range(len(counts)):
                weights[j] = math.exp(-rate * (math.log(j + 1.0) if power else j))
            if trial >= _RATES:
                start, end = best_start, best_end
            loss, start, end = _best_ends(counts, weights, squares, start, end)
            if trial >= _RATES and shift > 0.0:
                below, above = (shift, above - shift) if loss < least else (below, shift)
            elif trial >= _RATES:
                below, above = (below + shift, -shift) if loss < least else (-shift, above)
            if loss < least:
                least, best, best_start, best_end = loss, log_rate, start, end
        fits[skill, START], fits[skill, END], fits[skill, RATE] = best_start, best_end, math.exp(best)
        fits[skill, LOG_LIKELIHOOD] = -_loss(counts, weights, np.bool_(False), best_start, best_end)
        fits[skill, SQUARES] = _loss(counts, weights, np.bool_(True), best_start, best_end)


@inner
def _loss(counts: Floats, weights: Floats, squares: bool | np.bool_, start: float, end: float) -> float:
    total = 0.0
    for j in range(len(counts)):
        p, rights, wrongs = end + (start - end) * weights[j], counts[j, RIGHTS], counts[j, ANSWERS] - counts[j, RIGHTS]
        if squares:
            total += rights * (1.0 - p) * (1.0 - p) + wrongs * p * p
        else:
            total -= (rights * math.log(p) if rights else 0.0) + (wrongs * math.log(1.0 - p) if wrongs else 0.0)
    return total


@inner
def _within(value: float) -> float:
    return _EDGE if value < _EDGE else 1.0 - _EDGE if value > 1.0 - _EDGE else value


@inner
def _best_ends(counts: Floats, weights: Floats, squares: bool, start: float, end: float) -> tuple[float, float, float]:
    """Newton's method in the unit square: the least loss, and the start and end that have it."""
    loss = _loss(counts, weights, squares, start, end)
    for _ in range(100):
        g0 = g1 = h01 = 0.0
        h00 = h11 = 1e-12
        for j in range(len(counts)):
            w, rights, wrongs = weights[j], counts[j, RIGHTS], counts[j, ANSWERS] - counts[j, RIGHTS]
            p = end + (start - end) * w
            if squares:
                slope, bend = 2.0 * (wrongs * p - rights * (1.0 - p)), 2.0 * (rights + wrongs)
            else:
                slope, bend = wrongs / (1.0 - p) - rights / p, wrongs / ((1.0 - p) * (1.0 - p)) + rights / (p * p)
            g0, g1 = g0 + slope * w, g1 + slope * (1.0 - w)
            h00, h01, h11 = h00 + bend * w * w, h01 + bend * w * (1.0 - w), h11 + bend * (1.0 - w) * (1.0 - w)

        # The quadratic's least value in the square lies at its own minimum, or on one of the four sides.
        step0 = step1 = fall = 0.0
        for side in range(5):
            edge = _EDGE if side & 1 else 1.0 - _EDGE
            if side < 2:
                d1 = edge - end
                d0 = _within(start - (g0 + h01 * d1) / h00) - start
            else:
                d0 = (edge if side < 4 else _within(start - (h11 * g0 - h01 * g1) / (h00 * h11 - h01 * h01))) - start
                d1 = _within(end - (g1 + h01 * d0) / h11) - end
            change = g0 * d0 + g1 * d1 + 0.5 * (h00 * d0 * d0 + h11 * d1 * d1) + h01 * d0 * d1
            if change < fall:
                step0, step1, fall = d0, d1, change

        moved = loss
        while fall < -1e-11:
            moved = _loss(counts, weights, squares, start + step0, end + step1)
            if moved < loss:
                break
            step0, step1, fall = 0.5 * step0, 0.5 * step1, 0.5 * fall
        if fall >= -1e-11:
            break
        loss, start, end = moved, start + step0, end + step1
    return loss, start, end
