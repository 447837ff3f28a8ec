"""One answer under a richer model, forward and in reverse: the pieces that its likelihood's gradient is made of.

A *row* is six values: the prior that the answer met, learn, forget, guess, slip, and the prior that it updates.
"""

from typing import Any, NamedTuple

import numpy as np

from knowtrace.core.levels import FACTORS, MOST_U, RESTART, allowed, allowed_prior
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, RIGHT, SLIP, WRONG
from knowtrace.core.region import learn_limit_line
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.box import limit_slope_by_forget
from knowtrace.kernels.compiler import inner
from knowtrace.kernels.lanes import Lanes, Vectors, any_lane, lane, offset, splat, total, vectors, where

LEAST_CHANCE, RESCALE_BELOW = 1e-30, 1e-250
_LEAST = 1e-100  # In place of parking: it takes some 200 equal answers in a row for a belief to come this far.


class Point(NamedTuple):
    odds: Floats
    """[skill, parameter, level], aligned. Without ability, all levels are alike."""
    limits: Floats
    factors: Floats
    population: Floats
    """One aligned vector."""
    drift: float
    ceiling: float


class Gradient(NamedTuple):
    by_skill: Floats
    """[skill, parameter, level]: by the logarithm of `odds`."""
    by_class: Floats
    """[class, FACTORS]: by the logarithm of `factors`."""
    scalars: Floats
    """The log-likelihood itself, and its derivative by drift."""


@inner
def fill_row(point: Point, skill: Any, classes: Integers, first: Any, row: Vectors) -> None:
    """Set a row at every level. The priors are set only for a sequence's `first` answer."""
    odds, limits = offset(vectors(point.odds), 5 * skill), point.limits[skill]
    prior = learn = forget = guess = slip = restart = 1.0
    for term in range(len(classes)):
        own = point.factors[np.uint32(classes[term])]
        prior, learn, forget = prior * own[PRIOR], learn * own[LEARN], forget * own[FORGET]
        guess, slip, restart = guess * own[GUESS], slip * own[SLIP], restart * own[RESTART]
    row[LEARN], row[FORGET], row[GUESS], row[SLIP] = allowed(
        odds[LEARN] * learn, odds[FORGET] * forget, odds[GUESS] * guess, odds[SLIP] * slip, limits, point.ceiling
    )
    if first:
        row[PRIOR] = allowed_prior(odds[PRIOR] * prior, limits, point.ceiling)
        row[RESTART] = allowed_prior(odds[PRIOR] * (prior * restart), limits, point.ceiling)


@inner
def emissions(row: Any, outcome: int) -> tuple[Any, Any, float]:
    """The outcome's chance if known and if unknown, and its derivative by the chance of a right answer."""
    # Arithmetic in place of branches, which the answers would make unpredictable.
    sign = (2.0 * outcome - 1.0) * (outcome != NO_EVIDENCE)
    return 1.0 * (outcome != WRONG) - sign * row[SLIP], 1.0 * (outcome != RIGHT) + sign * row[GUESS], sign


@inner
def forward(row: Any, outcome: int, met: Any, known: Any, unknown: Any) -> tuple[Any, Any, Any, Any, Any]:
    """`core.belief.update` without branches, for floats or lanes.

    Gives the outcome's chance, the belief divided by that chance (for `backward`), and the next belief.
    """
    if_known, if_unknown, _ = emissions(row, outcome)
    having, lacking = known * if_known, unknown * if_unknown
    scale = 1.0 / (having + lacking + 1e-200)
    return (
        max(if_unknown + met * (if_known - if_unknown), LEAST_CHANCE),
        known * scale,
        unknown * scale,
        (having * (1.0 - row[FORGET]) + lacking * row[LEARN]) * scale + _LEAST,
        (lacking * (1.0 - row[LEARN]) + having * row[FORGET]) * scale + _LEAST,
    )


@inner
def backward(
    row: Any, outcome: int, met: Any, known: Any, unknown: Any, by_next: Any, by_chance: Any
) -> tuple[Any, ...]:
    """The derivatives by a row's six values, from those by the next belief and by the outcome's chance."""
    if_known, if_unknown, sign = emissions(row, outcome)
    by_posterior, scale, both = by_next * (1.0 - row[LEARN] - row[FORGET]), known + unknown, known * unknown
    return (
        by_chance * (if_known - if_unknown),
        by_next * unknown * if_unknown,
        0.0 - by_next * known * if_known,
        sign * (by_chance * (1.0 - met) - by_posterior * both * if_known),
        -sign * (by_chance * met + by_posterior * both * if_unknown),
        by_posterior * (if_known * scale) * (if_unknown * scale),
    )


@inner
def add_slopes(
    point: Point, skill: Any, classes: Integers, first: Any, row: Vectors, by: Vectors, sums: Gradient, squares: bool
) -> None:
    """The reverse of `fill_row`: pass the derivatives `by` a row on to its skill and classes. `by` is used up."""
    limits, ceiling = point.limits[skill], point.ceiling
    forget, guess, slip = row[FORGET], row[GUESS], row[SLIP]
    if ceiling:  # Where slip or learn gave way, they follow the parameters that they gave way to.
        top, slope = learn_limit_line(forget, ceiling)
        by_miss = 1.0 / (1.0 - guess)
        held = row[LEARN] > (top - slope * slip * by_miss) - 1e-14
        if any_lane(held):
            by_limit, by[LEARN] = where(held, by[LEARN], 0.0), where(held, 0.0, by[LEARN])
            by[FORGET] -= by_limit * (ceiling + limit_slope_by_forget(top, ceiling) * slip * by_miss)
            by[SLIP] -= by_limit * slope * by_miss
            by[GUESS] -= by_limit * slope * slip * by_miss * by_miss
        held = slip >= (1.0 - guess) * MOST_U
        by[GUESS], by[SLIP] = by[GUESS] - where(held, by[SLIP] * MOST_U, 0.0), where(held, 0.0, by[SLIP])
    for slot in range(LEARN, SLIP + 1):
        by[slot] = _by_log_odds(by[slot], row[slot], limits, slot)
    by[RESTART] = _by_log_odds(by[RESTART], row[RESTART], limits, PRIOR) if first else splat(0.0)
    by[PRIOR] = _by_log_odds(by[PRIOR], row[PRIOR], limits, PRIOR) + by[RESTART] if first else splat(0.0)
    if squares:
        for slot in range(FACTORS):
            by[slot] = total(by[slot]) * total(by[slot]) * vectors(point.population)[0]
    by_skill = offset(vectors(sums.by_skill), 5 * skill)
    for slot in range(5):
        by_skill[slot] += by[slot]
    for term in range(len(classes)):
        by_class = sums.by_class[np.uint32(classes[term])]
        for slot in range(FACTORS):
            by_class[slot] += lane(total(by[slot]), 0)


@inner
def _by_log_odds(by_value: Lanes, value: Lanes, limits: Floats, parameter: int) -> Lanes:
    return where((value > limits[parameter]) & (value < limits[5 + parameter]), by_value * value * (1.0 - value), 0.0)
