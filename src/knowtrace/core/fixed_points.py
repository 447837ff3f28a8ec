"""Where a run of equal answers takes the belief (van de Sande section 4, extended to forgetting)."""

import math
from collections.abc import Iterator
from itertools import islice

from knowtrace.core.belief import update
from knowtrace.core.parameters import RIGHT, Parameters


def fixed_points(p: Parameters, outcome: int) -> tuple[float | None, float | None]:
    """The stable and the unstable fixed point of one outcome's update; None where there is no single one.

    Without forgetting, and inside the valid region, these are 1 and eq. 13 for right answers, and eq. 14 and 1
    for wrong ones.
    """
    if_known, if_unknown = (1.0 - p.slip, p.guess) if outcome == RIGHT else (p.slip, 1.0 - p.guess)
    if abs(if_known - if_unknown) < 1e-15:  # The answer tells nothing, so only learning and forgetting act.
        return (p.learn / (p.learn + p.forget) if p.learn + p.forget else None), None
    stays, learns = if_known * (1.0 - p.forget), if_unknown * p.learn
    # The roots of a b^2 + slope b - learns = 0, each in the form that avoids cancellation.
    a, slope = if_known - if_unknown, if_unknown + learns - stays
    root = math.sqrt((stays - if_unknown + learns) ** 2 + 4.0 * learns * if_known * p.forget)
    if slope > 0.0:
        return min(2.0 * learns / (slope + root), 1.0), -(slope + root) / (2.0 * a)
    return min((root - slope) / (2.0 * a), 1.0), (-2.0 * learns / (root - slope) + 0.0 if root > slope else 0.0)


def run_of(p: Parameters, outcome: int) -> Iterator[float]:
    """The belief after each of an endless run of equal answers."""
    known, unknown, parked = p.prior, 1.0 - p.prior, 0
    while True:
        known, unknown, parked = update(known, unknown, parked, outcome, p.learn, p.forget, p.guess, p.slip)
        yield known


def highest_belief(p: Parameters, outcome: int) -> float:
    """The most that a run of one or more equal answers reaches, or comes ever closer to."""
    # The belief moves steadily to the stable point, or swings about it less and less.
    first, second = islice(run_of(p, outcome), 2)
    stable = fixed_points(p, outcome)[0]
    stuck_at_zero = first == 0.0 and p.learn == 0.0
    return max(first, second, 0.0 if stable is None or stuck_at_zero else stable)


def learn_limit(p: Parameters) -> float | None:
    """The value that `learn` must stay under: eq. 16, or 1 - forget with forgetting."""
    if p.forget:
        return 1.0 - p.forget
    return 1.0 - p.slip / (1.0 - p.guess) if p.guess < 1.0 else None
