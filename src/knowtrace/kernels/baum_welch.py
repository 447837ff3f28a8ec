"""Expectation maximisation on the likelihood kernel, from eight starts side by side."""

import math

import numpy as np

from knowtrace.kernels import ascent
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.ascent import BEST, COMMON, CONVERGED, FIT, OBJECTIVE, TRIAL
from knowtrace.kernels.box import HIGH, LOW, MARGIN, SLOPES, place
from knowtrace.kernels.climb import Problem
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.lanes import Vectors, any_lane, local_vectors, offset, splat, vectors, where
from knowtrace.kernels.likelihood import HITS, LOG_LIKELIHOOD, MISSES, TOTALS, Workspace, sum_blocks
from knowtrace.kernels.tree import Forest

TRACE = COMMON
"""From here the state holds two vectors for each pass: log-likelihood and objective, NaN once a lane stopped."""

_ASCENT_STATE = ascent.STATE
_MOST_INNER_STEPS = 60


def state_size(iterations: int) -> int:
    return TRACE + 2 * (iterations + 1)


@kernel
def baum_welch(
    forest: Forest, problem: Problem, states: Floats, passes: Integers, totals: Floats, work: Workspace, pause: bool
) -> bool:
    """A `climb.Method`. The starts must lie in the box."""
    pseudo, sums = local_vectors(10), vectors(totals)
    for skill in range(len(states)):
        state = vectors(states[skill])
        for i in range(10):
            pseudo[i] = splat(problem.pseudo[skill, i])
        while True:
            if passes[skill] == 0:
                state[OBJECTIVE], state[FIT], state[CONVERGED] = splat(-math.inf), splat(-math.inf), splat(0.0)
            else:
                running = state[CONVERGED] < 1.0
                objective = sums[LOG_LIKELIHOOD] + ascent.penalty(offset(state, TRIAL), pseudo)
                state[CONVERGED] = where(objective - state[OBJECTIVE] > problem.tolerance, state[CONVERGED], 1.0)
                state[OBJECTIVE], state[FIT] = objective, sums[LOG_LIKELIHOOD]
                trace = offset(state, TRACE + 2 * (passes[skill] - 1))
                trace[0], trace[1] = where(running, state[FIT], math.nan), where(running, objective, math.nan)
                for i in range(5):
                    state[BEST + i] = state[TRIAL + i]
                if passes[skill] > problem.iterations or not any_lane(state[CONVERGED] < 1.0):
                    break
                _maximise(state, sums, pseudo, problem.limits[skill], problem.ceiling)
            passes[skill] += 1
            if pause:
                return True
            sum_blocks(forest, forest.skill_blocks[skill], forest.skill_blocks[skill + 1], states[skill], totals, work)
    return False


@inner
def _maximise(state: Vectors, sums: Vectors, pseudo: Vectors, limits: Floats, ceiling: float) -> None:
    """The M step, for the lanes that are still running."""
    p, counts, step = offset(state, TRIAL), local_vectors(10), local_vectors(5)
    search, no_data = local_vectors(_ASCENT_STATE), local_vectors(TOTALS)
    for i in range(5):
        hits, misses = sums[HITS + i] + pseudo[HITS + i], sums[MISSES + i] + pseudo[MISSES + i]
        counts[HITS + i], counts[MISSES + i] = hits, misses
        share = where(hits + misses > 0.0, hits / (hits + misses), p[i])
        step[i] = search[TRIAL + i] = min(max(share, limits[LOW, i]), limits[HIGH, i])

    taken = state[CONVERGED] < 1.0
    if ceiling:
        place(limits, ceiling, local_vectors(5), offset(search, TRIAL), local_vectors(SLOPES), np.bool_(True))
        moved = splat(0.0)
        for i in range(5):
            moved = max(max(step[i] - search[TRIAL + i], search[TRIAL + i] - step[i]), moved)
            step[i] = search[TRIAL + i]
        # Where the closed form leaves the valid region, climb EM's objective inside it instead.
        outside = taken & (moved > 2.0 * MARGIN)
        if any_lane(outside):
            for i in range(TOTALS):
                no_data[i] = splat(0.0)
            ascent.begin(search, limits, ceiling)
            for _ in range(_MOST_INNER_STEPS):
                ascent.advance(search, no_data, counts, limits, ceiling, 1e-9)
                if not any_lane(outside & (search[CONVERGED] < 1.0)):
                    break
            for i in range(5):
                step[i] = where(outside, search[BEST + i], step[i])
        taken = taken & (ascent.penalty(step, counts) >= ascent.penalty(p, counts))
    for i in range(5):
        p[i] = where(taken, step[i], p[i])
