"""A richer model's log-likelihood and its gradient, with the ability levels side by side in the lanes.

The forward pass is the filter of `core.levels`, and the backward pass is its reverse-mode derivative. The
log-likelihood sums each answer's log probability given the student's earlier steps.
"""

import math
from typing import NamedTuple

import numpy as np

from knowtrace.core.belief import transition
from knowtrace.core.levels import FACTORS, LEAST_DRIFT, MOST_U, RESTART, allowed, allowed_prior
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, RIGHT, SLIP
from knowtrace.core.region import learn_limit_line
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.box import limit_slope_by_forget
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.lanes import (
    Lanes,
    Vectors,
    any_lane,
    empty_vectors,
    lane,
    local_vectors,
    offset,
    splat,
    total,
    vectors,
    where,
)
from knowtrace.kernels.threads import check_stop, in_threads
from knowtrace.kernels.timeline import Timeline

# What the forward pass keeps for each answer. Slots LEARN to SLIP hold its parameters, and PRIOR the belief it met.
_KNOWN, _UNKNOWN, _NEXT_KNOWN, _NEXT_UNKNOWN, _ADJOINT, _WEIGHTS, _POSTERIOR, _BY_STEP, _BY_OWN, _FRAME = range(5, 15)
_LEAST = 1e-120  # In place of parking: it takes some 200 equal answers in a row for a belief to come this far.
_MOST_PARTS, _ANSWERS_PER_CALL = 8, 1 << 20


class Point(NamedTuple):
    odds: Floats
    """[skill, parameter, level], aligned. Without ability, all levels are alike."""
    limits: Floats
    factors: Floats
    population: Floats
    """One aligned vector."""
    drift: float
    ceiling: float
    ability: bool


class Gradient(NamedTuple):
    by_skill: Floats
    """[skill, parameter, level]: by the logarithm of `odds`."""
    by_class: Floats
    """[class, FACTORS]: by the logarithm of `factors`."""
    scalars: Floats
    """The log-likelihood itself, and its derivative by drift."""


class Passes:
    """Passes over one log. Students are cut into fixed parts, so the sums do not depend on the number of threads."""

    def __init__(self, timeline: Timeline, classes: Integers, skill_count: int, class_count: int) -> None:
        self._timeline, self._classes, starts = timeline, classes, timeline.starts
        size = int(starts[-1])
        # A part has sums of its own, which must cost little beside its answers.
        count = max(min(2 * (size // max(16 * (class_count + 8 * skill_count), 1 << 16) + 1), _MOST_PARTS), 1)
        self._parts = []
        for part in range(count if size > 1 << 12 else 1):
            low, high = (part * size // count, (part + 1) * size // count) if size > 1 << 12 else (0, size)
            cuts = np.unique(np.searchsorted(starts, [*range(low, high, _ANSWERS_PER_CALL), high]))
            frames = empty_vectors(int(np.diff(starts[cuts[0] : cuts[-1] + 1]).max(initial=0)), _FRAME)
            sums = Gradient(empty_vectors(skill_count, 5), np.empty((class_count, FACTORS)), np.empty(2))
            self._parts.append((cuts.tolist(), frames, sums))

    def at(self, point: Point, squares: bool = False) -> Gradient:
        """The gradient, until the next call. With `squares`, sums of its terms' squares, which estimate curvature."""

        def sum_part(part: tuple[list[int], Floats, Gradient]) -> Gradient:
            cuts, frames, sums = part
            for array in sums:
                array.fill(0.0)
            for i in range(len(cuts) - 1):
                check_stop()
                _sum_students(self._timeline, self._classes, point, cuts[i], cuts[i + 1], frames, sums, squares)
            return sums

        first, *others = in_threads(sum_part, self._parts)
        for other in others:
            for array, more in zip(first, other, strict=True):
                array += more
        return first


@kernel
def _sum_students(
    timeline: Timeline, classes: Integers, point: Point, first: int, stop: int, frames: Floats, sums: Gradient,
    squares: bool,
) -> None:  # fmt: skip
    for student in range(first, stop):
        start, end = timeline.starts[student], timeline.starts[student + 1]
        sums.scalars[0] += _forward(timeline, classes, point, start, end, vectors(frames))
        sums.scalars[1] += _backward(timeline, classes, point, start, end, vectors(frames), sums, squares)


@inner
def _emissions(frame: Vectors, outcome: int) -> tuple[Lanes, Lanes, float]:
    """The outcome's chance if known and if unknown, and its derivative by the chance of a right answer."""
    # Arithmetic in place of branches, which the answers would make unpredictable.
    right, sign = 1.0 * (outcome != 0), (2.0 * outcome - 1.0) * (outcome != NO_EVIDENCE)
    return right - sign * frame[SLIP], 1.0 * (outcome != RIGHT) + sign * frame[GUESS], sign


@inner
def _forward(timeline: Timeline, classes: Integers, point: Point, start: int, end: int, frame: Vectors) -> float:
    population, drift, factors = vectors(point.population)[0], max(point.drift, LEAST_DRIFT), point.factors
    weights, joint, product, log_likelihood = population, splat(0.0), 1.0, 0.0
    for i in range(np.uint64(start), np.uint64(end)):
        skill, outcome = np.uint32(timeline.skills[i]), timeline.outcomes[i]
        odds, limits = offset(vectors(point.odds), 5 * skill), point.limits[skill]
        prior = learn = forget = guess = slip = restart = 1.0
        for term in range(classes.shape[1]):
            own = factors[np.uint32(classes[i, term])]
            prior, learn, forget = prior * own[PRIOR], learn * own[LEARN], forget * own[FORGET]
            guess, slip, restart = guess * own[GUESS], slip * own[SLIP], restart * own[RESTART]
        frame[LEARN], frame[FORGET], frame[GUESS], frame[SLIP] = allowed(
            odds[LEARN] * learn, odds[FORGET] * forget, odds[GUESS] * guess, odds[SLIP] * slip, limits, point.ceiling
        )
        if_known, if_unknown, _ = _emissions(frame, outcome)
        if timeline.gaps[i]:
            previous = offset(frame, -_FRAME * timeline.gaps[i])
            met, known, unknown = previous[_NEXT_KNOWN], previous[_NEXT_KNOWN], previous[_NEXT_UNKNOWN]
        else:
            met = allowed_prior(odds[PRIOR] * prior, limits, point.ceiling)
            known = allowed_prior(odds[PRIOR] * (prior * restart), limits, point.ceiling)
            unknown = 1.0 - known
        scale = 1.0 / max(known * if_known + unknown * if_unknown, _LEAST)
        after = transition(known * if_known * scale, unknown * if_unknown * scale, frame[LEARN], frame[FORGET])
        frame[PRIOR], frame[_KNOWN], frame[_UNKNOWN] = met, known * scale, unknown * scale
        frame[_NEXT_KNOWN], frame[_NEXT_UNKNOWN] = max(after[0], _LEAST), max(after[1], _LEAST)
        frame[_ADJOINT] = splat(0.0)
        chance = max(if_unknown + met * (if_known - if_unknown), 1e-30)
        if point.ability:
            frame[_WEIGHTS], joint, chance = weights, joint + weights * chance, total(weights * chance)
        frame[_BY_OWN] = 1.0 / chance
        product *= lane(chance, 0)
        if product < 1e-250:
            product, log_likelihood = 1.0, log_likelihood + math.log(product)
        if point.ability and timeline.step_sizes[i]:
            frame[_BY_STEP] = frame[_BY_OWN] if timeline.step_sizes[i] == 1 else 1.0 / total(joint)
            frame[_POSTERIOR], joint = joint * frame[_BY_STEP], splat(0.0)
            if outcome != NO_EVIDENCE:
                weights = (1.0 - drift) * frame[_POSTERIOR] + drift * population
        frame = offset(frame, _FRAME)
    return log_likelihood + math.log(product)


@inner
def _backward(
    timeline: Timeline, classes: Integers, point: Point, start: int, end: int, frames: Vectors, sums: Gradient,
    squares: bool,
) -> float:  # fmt: skip
    population, ceiling, slopes = vectors(point.population)[0], point.ceiling, local_vectors(FACTORS)
    zero = by_weights = by_joint = by_drift = splat(0.0)
    for position in range(end - 1, start - 1, -1):
        i, frame = np.uint64(position), offset(frames, _FRAME * (position - start))
        skill, outcome, gap = np.uint32(timeline.skills[i]), timeline.outcomes[i], timeline.gaps[i]
        if_known, if_unknown, sign = _emissions(frame, outcome)
        met, learn, forget, guess, slip = frame[PRIOR], frame[LEARN], frame[FORGET], frame[GUESS], frame[SLIP]

        by_chance = frame[_BY_OWN] * (zero if outcome == NO_EVIDENCE else population)
        if point.ability and outcome != NO_EVIDENCE:
            if timeline.step_sizes[i]:
                by_drift += by_weights * (population - frame[_POSTERIOR])
                by_joint = (by_weights - total(by_weights * frame[_POSTERIOR])) * frame[_BY_STEP] * (1.0 - point.drift)
                by_weights = zero
            by_weights += (if_unknown + met * (if_known - if_unknown)) * (frame[_BY_OWN] + by_joint)
            by_chance = frame[_WEIGHTS] * (frame[_BY_OWN] + by_joint)

        # The frame holds the belief over the outcome's chance, so these products are the posterior.
        known, unknown, by_next = frame[_KNOWN], frame[_UNKNOWN], frame[_ADJOINT]
        by_posterior, scale = by_next * (1.0 - learn - forget), known + unknown
        by_learn, by_forget, both = by_next * unknown * if_unknown, zero - by_next * known * if_known, known * unknown
        by_slip = -sign * (by_posterior * both * if_unknown + by_chance * met)
        by_guess = sign * (by_chance * (1.0 - met) - by_posterior * both * if_known)
        by_known, by_met = by_posterior * (if_known * scale) * (if_unknown * scale), by_chance * (if_known - if_unknown)

        limits = point.limits[skill]
        slopes[PRIOR] = slopes[RESTART] = zero
        if gap:
            offset(frame, -_FRAME * gap)[_ADJOINT] = by_known + by_met
        else:
            highest = (ceiling if ceiling else 1.0) - 1e-12
            slopes[RESTART] = where(known / scale < highest, _by_log_odds(by_known, known / scale, limits, PRIOR), 0.0)
            slopes[PRIOR] = where(met < highest, _by_log_odds(by_met, met, limits, PRIOR), 0.0) + slopes[RESTART]
        # Where slip or learn gave way, they follow the parameters that they gave way to.
        if ceiling:
            top, slope = learn_limit_line(forget, ceiling)
            by_miss = 1.0 / (1.0 - guess)
            held = learn > (top - slope * slip * by_miss) - 1e-14
            if any_lane(held):
                by_limit, by_learn = where(held, by_learn, 0.0), where(held, 0.0, by_learn)
                by_forget -= by_limit * (ceiling + limit_slope_by_forget(top, ceiling) * slip * by_miss)
                by_slip -= by_limit * slope * by_miss
                by_guess -= by_limit * slope * slip * by_miss * by_miss
            held = slip >= (1.0 - guess) * MOST_U
            by_guess, by_slip = by_guess - where(held, by_slip * MOST_U, 0.0), where(held, 0.0, by_slip)
        slopes[LEARN] = _by_log_odds(by_learn, learn, limits, LEARN)
        slopes[FORGET] = _by_log_odds(by_forget, forget, limits, FORGET)
        slopes[GUESS] = _by_log_odds(by_guess, guess, limits, GUESS)
        slopes[SLIP] = _by_log_odds(by_slip, slip, limits, SLIP)

        if squares:
            for slot in range(FACTORS):
                slopes[slot] = total(slopes[slot]) * total(slopes[slot]) * population
        by_skill = offset(vectors(sums.by_skill), 5 * skill)
        for slot in range(5):
            by_skill[slot] += slopes[slot]
        for term in range(classes.shape[1]):
            by_class = sums.by_class[np.uint32(classes[i, term])]
            for slot in range(FACTORS):
                by_class[slot] += lane(total(slopes[slot]), 0)
    return lane(total(by_drift), 0)


@inner
def _by_log_odds(by_value: Lanes, value: Lanes, limits: Floats, parameter: int) -> Lanes:
    return where((value > limits[parameter]) & (value < limits[5 + parameter]), by_value * value * (1.0 - value), 0.0)
