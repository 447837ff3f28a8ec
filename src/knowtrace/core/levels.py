"""One answer under a richer model. The live tracer calls these functions as they are, and Numba compiles them.

A student has one of a few ability *levels*, with a weight on each. At each level the skills are plain BKT, whose
odds are the skill's own at that level, times a *factor* for each class that the row belongs to. A model without
ability has one level. Everything is a flat sequence of floats, so that lists and arrays both serve:

- `odds`: five for each level; `factors`: one for each parameter, then RESTART; `limits`: five lows, five highs;
- `beliefs`: known, unknown and parked (see `belief`) for each level.
"""

from typing import Any

from knowtrace.core.belief import Whole, chance_right, update
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, RIGHT, SLIP
from knowtrace.core.region import learn_limit_line

RESTART, FACTORS = 5, 6
"""A prior that depends on the first answer must not predict that answer. Its factor acts only once it is seen."""

MOST_U = 1.0 - 1e-5
LEAST_DRIFT = 1e-100  # Keeps every weight above 0.


def within(odds: Any, limits: Any, parameter: int) -> Any:
    return min(max(odds / (1.0 + odds), limits[parameter]), limits[5 + parameter])


def allowed_prior(odds: Any, limits: Any, ceiling: float) -> Any:
    return min(within(odds, limits, PRIOR), ceiling if ceiling else 1.0)


def allowed(learn: Any, forget: Any, guess: Any, slip: Any, limits: Any, ceiling: float) -> tuple[Any, Any, Any, Any]:
    """One row's parameters from their odds. Slip and learn give way, so that every row lies in the valid region.

    No wrong answer can then lift a belief past the ceiling, in whatever order the classes come.
    """
    learn, forget = within(learn, limits, LEARN), within(forget, limits, FORGET)
    guess, slip = within(guess, limits, GUESS), within(slip, limits, SLIP)
    if ceiling:
        guess, forget = min(guess, MOST_U), min(forget, MOST_U)
        slip = min(slip, (1.0 - guess) * MOST_U)
        top, slope = learn_limit_line(forget, ceiling)
        learn = min(learn, top - slope * slip / (1.0 - guess))
    return learn, forget, guess, slip


def at_level(odds: Any, level: int, factors: Any, limits: Any, ceiling: float) -> tuple[float, float, float, float]:
    """learn, forget, guess and slip."""
    i = 5 * level
    return allowed(
        odds[i + LEARN] * factors[LEARN], odds[i + FORGET] * factors[FORGET], odds[i + GUESS] * factors[GUESS],
        odds[i + SLIP] * factors[SLIP], limits, ceiling,
    )  # fmt: skip


def observe(
    beliefs: Any, fresh: bool, outcome: Whole, odds: Any, factors: Any, limits: Any, ceiling: float, weights: Any,
    chances: Any,
) -> tuple[float, float]:  # fmt: skip
    """Update one skill's `beliefs`, and give p_correct and known_before.

    `chances` sums each level's chance of a right answer over a step's skills, for `reweigh`.
    """
    p_correct = before = 0.0
    for level in range(len(weights)):
        learn, forget, guess, slip = at_level(odds, level, factors, limits, ceiling)
        known, unknown, parked = beliefs[3 * level], beliefs[3 * level + 1], int(beliefs[3 * level + 2])
        met = known
        if fresh:
            prior = odds[5 * level + PRIOR] * factors[PRIOR]
            met, known = allowed_prior(prior, limits, ceiling), allowed_prior(prior * factors[RESTART], limits, ceiling)
            unknown, parked = 1.0 - known, 0
        chance = chance_right(met, guess, slip)
        chances[level] += chance
        p_correct, before = p_correct + weights[level] * chance, before + weights[level] * met
        known, unknown, parked = update(known, unknown, parked, outcome, learn, forget, guess, slip)
        beliefs[3 * level], beliefs[3 * level + 1], beliefs[3 * level + 2] = known, unknown, parked
    return min(p_correct, 1.0), min(before, 1.0)


def reweigh(weights: Any, chances: Any, skills: Whole, outcome: Whole, population: Any, drift: float) -> None:
    """Bayes' rule for the levels after a step; then the ability is drawn anew, with chance `drift`."""
    total, drift = 0.0, max(drift, LEAST_DRIFT)
    for level in range(len(weights)):
        chance = chances[level] / skills
        chances[level] = weights[level] * (chance if outcome == RIGHT else max(1.0 - chance, 0.0))
        total += chances[level]
    for level in range(len(weights)):
        if outcome != NO_EVIDENCE and total > 0.0:
            weights[level] = (1.0 - drift) * (chances[level] / total) + drift * population[level]
        chances[level] = 0.0


def known_overall(beliefs: Any, weights: Any) -> float:
    known = 0.0
    for level in range(len(weights)):
        known += weights[level] * beliefs[3 * level]
    return min(known, 1.0)
