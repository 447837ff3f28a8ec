"""The knowledge tracing update (van de Sande eqs. 8 to 10). Numba compiles these functions as they are.

A belief is `(known, unknown, parked)`. Without forgetting, a long run of right answers takes P(unknown)
below the smallest float, and no run of wrong answers could then bring it back. So a probability that falls
under 2**PARK_BELOW is multiplied by 2**PARK_STEP, and `parked` counts how often. It is still far too small to
change any sum, so the update needs no other care, and it is divided again as it recovers.
"""

from typing import Any, TypeAlias

from knowtrace.core.parameters import RIGHT, WRONG

Whole: TypeAlias = Any
"""An int, or in a kernel one of NumPy's."""

PARK_BELOW = -700
PARK_STEP = 300

_FLOOR = 2.0**PARK_BELOW
_LIFT = 2.0**PARK_STEP
_ROOF = _FLOOR * _LIFT


def chance_right(known: float, guess: float, slip: float) -> float:
    """van de Sande eq. 2."""
    return known * (1.0 - slip) + (1.0 - known) * guess


def update(
    known: float,
    unknown: float,
    parked: Whole,
    outcome: Whole,
    learn: float,
    forget: float,
    guess: float,
    slip: float,
) -> tuple[float, float, Whole]:
    """The belief after one outcome and its chance to learn or forget."""
    if outcome == RIGHT:
        if_known, if_unknown = known * (1.0 - slip), unknown * guess
    elif outcome == WRONG:
        if_known, if_unknown = known * slip, unknown * (1.0 - guess)
    else:
        if_known, if_unknown = known, unknown
    total = if_known + if_unknown
    if total > 0.0:  # An answer that the parameters call impossible tells nothing.
        known, unknown = if_known / total, if_unknown / total
        if parked and (known == 0.0 or unknown == 0.0):
            parked = 0
    known, unknown = known * (1.0 - forget) + unknown * learn, unknown * (1.0 - learn) + known * forget
    if not parked and known >= _FLOOR and known < 1.0 and unknown >= _FLOOR:
        return known, unknown, parked
    least = known if known < unknown else unknown
    if 0.0 < least < _FLOOR:
        factor, parked = _LIFT, parked + 1
    elif parked and least > _ROOF:
        factor, parked = 1.0 / _LIFT, parked - 1
    else:
        return known if known < 1.0 else 1.0, unknown, parked
    return (known * factor, 1.0, parked) if known < unknown else (1.0, unknown * factor, parked)
