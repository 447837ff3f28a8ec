"""The valid region: parameters under which wrong answers alone never look like mastery.

With u = slip / (1 - guess), it asks for u < 1 (van de Sande eq. 15), and that the prior and the point where
wrong answers settle stay under a ceiling. The second is a limit on `learn` that falls linearly with u.
"""

import math


def ceiling_for(threshold: float) -> float:
    """The most that wrong answers may make of the belief."""
    return round(threshold - 0.01, 15)


def learn_limit_line(forget: float, ceiling: float) -> tuple[float, float]:
    """`(top, slope)` such that `learn` may be at most `top - slope * u`.

    For forget = 0 and a ceiling of 1 this is eq. 16. Kernels compile it for vectors too, so it only uses
    arithmetic.
    """
    top = ceiling * (1.0 - forget)
    return top, top * (1.0 - top - forget) / (1.0 - top)


def forget_range(learn: float, u: float, ceiling: float) -> tuple[float, float] | None:
    """The values of `forget` for which `learn` is within its limit, or None if there are none."""
    # Setting the limit equal to `learn` gives a quadratic in 1 - forget.
    a = ceiling * (ceiling + u * (1.0 - ceiling))
    b = ceiling * (1.0 + learn)
    discriminant = b * b - 4.0 * a * learn
    if discriminant < 0.0:
        return None
    root = math.sqrt(discriminant)
    low, high = max(0.0, 1.0 - (b + root) / (2.0 * a)), 1.0 - (b - root) / (2.0 * a)
    return (low, high) if low <= high else None
