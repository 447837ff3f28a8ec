"""BFGS in box coordinates, from eight starts side by side.

It maximises a value plus `hits * log(p) + misses * log(1 - p)` for each parameter p. Pooling, Beta priors and
EM's own objective all have that form. The caller evaluates the point in `state[TRIAL:]` and calls `advance`,
until that returns False, so the same steps serve one thread or many.
"""

import math

import numpy as np

from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.box import SLOPES, coordinate_near, place, pull_back, share_at
from knowtrace.kernels.compiler import inner
from knowtrace.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    any_lane,
    lane,
    local_vectors,
    log,
    offset,
    splat,
    where,
)
from knowtrace.kernels.likelihood import HITS, LOG_LIKELIHOOD, MISSES

# The state of any iterative method begins with these vectors.
TRIAL = 0
"""The five parameters to evaluate next."""
BEST = 5
"""The best five parameters so far; then their objective, their log-likelihood, and 1 where converged."""
OBJECTIVE, FIT, CONVERGED, COMMON = 10, 11, 12, 13

_POSITION, _GRADIENT, _DIRECTION, _SHARES, _SHARE_SLOPES, _INVERSE_HESSIAN = (COMMON + 5 * i for i in range(6))
_STEP = _INVERSE_HESSIAN + 25
_BOX_SLOPES = _STEP + 1
STATE = _BOX_SLOPES + SLOPES

_LONGEST_STEP = 0.25
_NEAR = 0.07
_HOPE = 100.0
"""How many times its predicted gain a lane may lie behind the leader before it is dropped."""


@inner
def penalty(p: Vectors, pseudo: Vectors) -> Lanes:
    total = splat(0.0)
    for i in range(10):
        if any_lane(pseudo[i] > 0.0):
            total += pseudo[i] * log(max(p[i] if i < MISSES else 1.0 - p[i - MISSES], 1e-300))
    return total


@inner
def begin(state: Vectors, limits: Floats, ceiling: float) -> None:
    """Start from the parameters in `state[TRIAL:]`, moved into the box."""
    _place(state, limits, ceiling, np.bool_(True))
    for i in range(BEST, STATE):
        if not _SHARES <= i < _SHARE_SLOPES:
            state[i] = splat(0.0)
    for i in range(5):
        state[_POSITION + i] = coordinate_near(state[_SHARES + i])
    state[OBJECTIVE] = state[FIT] = splat(-math.inf)
    _set_trial(state, limits, ceiling)


@inner
def _set_trial(state: Vectors, limits: Floats, ceiling: float) -> None:
    for i in range(5):
        coordinate = state[_POSITION + i] + state[_STEP] * state[_DIRECTION + i]
        state[_SHARES + i], state[_SHARE_SLOPES + i] = share_at(coordinate)
    _place(state, limits, ceiling, np.bool_(False))


@inner
def _place(state: Vectors, limits: Floats, ceiling: float, project: np.bool_) -> None:
    place(limits, ceiling, offset(state, _SHARES), offset(state, TRIAL), offset(state, _BOX_SLOPES), project)


@inner
def advance(state: Vectors, totals: Vectors, pseudo: Vectors, limits: Floats, ceiling: float, tolerance: float) -> bool:
    """Take in the `totals` of the trial point and choose the next. False once no lane is worth going on with."""
    p, old_gradient, direction = offset(state, TRIAL), offset(state, _GRADIENT), offset(state, _DIRECTION)
    inverse, step = offset(state, _INVERSE_HESSIAN), state[_STEP]
    gradient, change, bent = local_vectors(5), local_vectors(5), local_vectors(5)
    first = not any_lane(state[OBJECTIVE] > -math.inf)

    objective = totals[LOG_LIKELIHOOD] + penalty(p, pseudo)
    for i in range(5):
        hits, misses = totals[HITS + i] + pseudo[HITS + i], totals[MISSES + i] + pseudo[MISSES + i]
        gradient[i] = hits / max(p[i], 1e-100) - misses / max(1.0 - p[i], 1e-100)
        if first:  # Some three steps of EM: the information in n events is near 9 n at any coordinate.
            inverse[6 * i] = 0.3 / (hits + misses + 1.0)
    pull_back(ceiling, offset(state, _SHARES), offset(state, _BOX_SLOPES), gradient)

    promised = curvature = splat(0.0)
    for i in range(5):
        gradient[i] *= state[_SHARE_SLOPES + i]
        change[i] = old_gradient[i] - gradient[i]
        promised += step * direction[i] * old_gradient[i]
        curvature += step * direction[i] * change[i]
    gained = objective - state[OBJECTIVE]
    accepted = (gained >= 1e-4 * promised) & (state[CONVERGED] < 1.0)

    # The BFGS update. Where the slope has hardly fallen, the steps are too short, and all are lengthened.
    curved = accepted & (curvature > 1e-3 * promised)
    growth = where(accepted & (curvature < 0.3 * promised), 2.0, 1.0)
    weight, bend = where(curved, 1.0 / curvature, 0.0), splat(0.0)
    for i in range(5):
        bent[i] = splat(0.0)
        for j in range(5):
            inverse[5 * i + j] *= growth
            bent[i] += inverse[5 * i + j] * where(curved, change[j], 0.0)
        bend += bent[i] * where(curved, change[i], 0.0)
    for i in range(5):
        for j in range(5):
            s_i, s_j = step * direction[i], step * direction[j]
            inverse[5 * i + j] += weight * ((1.0 + weight * bend) * s_i * s_j - s_i * bent[j] - s_j * bent[i])

    state[OBJECTIVE] = where(accepted, objective, state[OBJECTIVE])
    state[FIT] = where(accepted, totals[LOG_LIKELIHOOD], state[FIT])
    for i in range(5):
        state[BEST + i] = where(accepted, p[i], state[BEST + i])
        state[_POSITION + i] += where(accepted, step * direction[i], 0.0)
        old_gradient[i] = where(accepted, gradient[i], old_gradient[i])
    hoped = longest = splat(0.0)
    for i in range(5):
        direction[i] = splat(0.0)
        for j in range(5):
            direction[i] += inverse[5 * i + j] * old_gradient[j]
        hoped += 0.5 * direction[i] * old_gradient[i]
        longest = max(max(direction[i], 0.0 - direction[i]), longest)

    # After a refusal, step back to the top of the parabola through what is known.
    retreat = min(max(0.5 * promised / (promised - gained), 0.1), 0.5)
    step = state[_STEP] = where(accepted, min(_LONGEST_STEP / longest, 1.0), step * retreat)
    still = where(accepted, max(hoped, gained * 0.01), step * hoped)
    state[CONVERGED] = where(still > tolerance, state[CONVERGED], 1.0)
    _set_trial(state, limits, ceiling)

    # A lane is dropped once it is far behind the leader, measured by what it still hopes to gain; and once it has
    # come so close that it can only follow the leader up the same hill.
    leader = 0
    for i in range(WIDTH):
        leader = i if lane(state[OBJECTIVE], i) > lane(state[OBJECTIVE], leader) else leader
    lead, apart = lane(state[OBJECTIVE], leader), splat(0.0)
    for i in range(5):
        gap = state[BEST + i] - lane(state[BEST + i], leader)
        apart = max(max(gap, 0.0 - gap), apart)
    own_way = (apart > _NEAR) | (state[OBJECTIVE] >= lead)
    return bool(any_lane((state[CONVERGED] < 1.0) & own_way & (state[OBJECTIVE] + _HOPE * still >= lead)))
