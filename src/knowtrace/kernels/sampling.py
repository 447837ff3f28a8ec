"""Draws students' answers from any model. Plain BKT is the case of one level and no classes."""

from typing import NamedTuple

import numpy as np

from knowtrace.core.levels import RESTART, allowed_prior, at_level, known_overall, observe, reweigh
from knowtrace.core.parameters import PRIOR
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.richer import Tables, combine

CORRECT, STATE, LEVEL = range(3)


class Scratch(NamedTuple):
    factors: Floats
    beliefs: Floats
    weights: Floats
    chances: Floats


@inner
def _pick(population: Floats, uniform: float) -> int:
    level = 0
    while level < len(population) - 1 and uniform >= population[level]:
        uniform, level = uniform - population[level], level + 1
    return level


@kernel
def draw_answers(
    tables: Tables, classes: Integers, lengths: Integers, uniforms: Floats, threshold: float, streak_limit: int,
    drawn: Integers, scratch: Scratch,
) -> int:  # fmt: skip
    """Fill `drawn` [(CORRECT, STATE, LEVEL), answer], shorten `lengths` where the tutor stops, and count the answers.

    `lengths` is [student, skill]. For each answer planned, `uniforms` has two numbers, or four for a richer model,
    and `classes` is [outcome, answer, term]: its classes if the answer that they depend on was wrong, or right.
    """
    factors, beliefs, weights, chances = scratch
    population, ceiling, richer, used, planned = tables.population, tables.ceiling, uniforms.shape[1] > 2, 0, 0
    for student in range(len(lengths)):
        level, begun = 0, False
        for i in range(len(weights)):
            weights[i] = population[i]
        for skill in range(lengths.shape[1]):
            odds, limits, first, length = tables.odds[skill], tables.limits[skill], planned, lengths[student, skill]
            planned += length
            learn = forget = guess = slip = chance_known = 0.0
            streak, right, ever_right = 0, False, False
            for given in range(length):
                draws = uniforms[first + given]
                if richer and (not begun or draws[2] < tables.drift):
                    level, begun = _pick(population, draws[2] / tables.drift if begun else draws[2]), True
                if richer or given == 0:
                    combine(tables.factors, classes[int(right)], first + given, factors)
                    learn, forget, guess, slip = at_level(odds, level, factors, limits, ceiling)
                prior = odds[5 * level + PRIOR] * factors[PRIOR]
                state = draws[0] < (chance_known if given else allowed_prior(prior, limits, ceiling))
                right = draws[1] < (1.0 - slip if state else guess)
                if richer and given == 0:
                    combine(tables.factors, classes[int(right)], first, factors)
                    if factors[RESTART] != 1.0:  # The first answer chooses the prior, so the state follows from it.
                        known = allowed_prior(prior * factors[RESTART], limits, ceiling)
                        having = known * (1.0 - slip if right else slip)
                        state = draws[3] * (having + (1.0 - known) * (guess if right else 1.0 - guess)) < having
                drawn[CORRECT, used], drawn[STATE, used], drawn[LEVEL, used] = right, state, level
                used += 1
                chance_known = 1.0 - forget if state else learn
                streak, ever_right, mastered = (streak + 1) * right, ever_right or right, False
                if threshold < 1.0:
                    observe(beliefs, given == 0, np.int8(right), odds, factors, limits, ceiling, weights, chances)
                    reweigh(weights, chances, np.int32(1), np.int8(right), population, tables.drift)
                    mastered = ever_right and known_overall(beliefs, weights) >= threshold
                if mastered or streak >= streak_limit:
                    lengths[student, skill] = given + 1
                    break
    return used
