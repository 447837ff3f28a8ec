"""Coordinates in which the allowed parameters form a box, so that an optimiser cannot leave them.

Each parameter is a share of its allowed interval. The intervals are nested: forget, then guess, slip and
learn, each leaving room for those after it. A skill's `limits` are [(LOW, HIGH), parameter], and a `ceiling`
of 0 means that the valid region is not imposed.
"""

import math

import numpy as np

from knowtrace.core.parameters import FORGET, GUESS, LEARN, PRIOR, SLIP
from knowtrace.core.region import learn_limit_line
from knowtrace.kernels.arrays import Flags, Floats
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    lane,
    local_vectors,
    splat,
    where,
    with_lane,
)

LOW, HIGH = 0, 1
MARGIN = 1e-5
"""Shares stay this far from 0 and 1, which keeps the region's inequalities strict."""

# What `place` leaves for `pull_back`: each interval's width, and how its top moves with earlier parameters.
WIDTHS, _GUESS_BY_FORGET, _SLIP_BY_FORGET, _SLIP_BY_GUESS, _LEARN_BY_FORGET, _LEARN_BY_GUESS = (
    0,
    5,
    6,
    7,
    8,
    9,
)
_LEARN_BY_SLIP, SLOPES = 10, 11


@inner
def limit_slope_by_forget(top: Lanes, ceiling: float) -> Lanes:
    """The derivative of `learn_limit_line`'s slope."""
    return (ceiling - 1.0) * top * (2.0 - top) / ((1.0 - top) * (1.0 - top))


@inner
def place(limits: Floats, ceiling: float, shares: Vectors, p: Vectors, slopes: Vectors, project: np.bool_) -> None:
    """Set the parameters `p` from their `shares`.

    With `project`, the shares are first taken from `p`, which moves each parameter into its interval.
    """
    top = slope = top_by_forget = slope_by_forget = most_u = most_u_by_forget = u = splat(0.0)
    for parameter in (PRIOR, FORGET, GUESS, SLIP, LEARN):
        low, high = limits[LOW, parameter], limits[HIGH, parameter]
        room = splat(high)
        if ceiling and parameter == GUESS:
            top, slope = learn_limit_line(p[FORGET], ceiling)
            top_by_forget = splat(-ceiling)
            slope_by_forget = limit_slope_by_forget(top, ceiling)
            most_u = max(min((top - limits[LOW, LEARN]) / slope, 1.0), 1e-300)
            most_u_by_forget = where(most_u < 1.0, (top_by_forget - most_u * slope_by_forget) / slope, 0.0)
            room = 1.0 - limits[LOW, SLIP] / most_u
            slopes[_GUESS_BY_FORGET] = where(room < high, (1.0 - room) / most_u * most_u_by_forget, 0.0)
        elif ceiling and parameter == SLIP:
            room = (1.0 - p[GUESS]) * most_u
            slopes[_SLIP_BY_FORGET] = where(room < high, (1.0 - p[GUESS]) * most_u_by_forget, 0.0)
            slopes[_SLIP_BY_GUESS] = where(room < high, 0.0 - most_u, 0.0)
        elif ceiling and parameter == LEARN:
            u = p[SLIP] / (1.0 - p[GUESS])
            room = top - slope * u
            slopes[_LEARN_BY_FORGET] = where(room < high, top_by_forget - slope_by_forget * u, 0.0)
            slopes[_LEARN_BY_SLIP] = where(room < high, slope / (p[GUESS] - 1.0), 0.0)
            slopes[_LEARN_BY_GUESS] = slopes[_LEARN_BY_SLIP] * u
        width = slopes[WIDTHS + parameter] = max(min(room, high) - low, 0.0)
        if project:
            shares[parameter] = min(max((p[parameter] - low) / width, MARGIN), 1.0 - MARGIN)
        p[parameter] = low + shares[parameter] * width


@inner
def pull_back(ceiling: float, shares: Vectors, slopes: Vectors, gradient: Vectors) -> None:
    """Turn a gradient by the parameters into one by their shares."""
    if ceiling:
        by_top = gradient[LEARN] * shares[LEARN]
        gradient[FORGET] += by_top * slopes[_LEARN_BY_FORGET]
        gradient[GUESS] += by_top * slopes[_LEARN_BY_GUESS]
        gradient[SLIP] += by_top * slopes[_LEARN_BY_SLIP]
        by_top = gradient[SLIP] * shares[SLIP]
        gradient[FORGET] += by_top * slopes[_SLIP_BY_FORGET]
        gradient[GUESS] += by_top * slopes[_SLIP_BY_GUESS]
        gradient[FORGET] += gradient[GUESS] * shares[GUESS] * slopes[_GUESS_BY_FORGET]
    for parameter in range(5):
        gradient[parameter] *= slopes[WIDTHS + parameter]


@inner
def share_at(coordinate: Lanes) -> tuple[Lanes, Lanes]:
    """The share at an unbounded coordinate, and its derivative.

    The share rises from 0 to 1 and falls again, smoothly, with period 2. An optimum on a side of the box is
    then an ordinary peak, reached in a few steps; in logits it would lie infinitely far away.
    """
    nearest_even = (coordinate + 3.0 * 2.0**52) - 3.0 * 2.0**52  # Floats this large are 2 apart.
    signed = coordinate - nearest_even
    t = max(signed, 0.0 - signed)
    span = 1.0 - 2.0 * MARGIN
    return MARGIN + span * t * t * (3.0 - 2.0 * t), 6.0 * span * signed * (1.0 - t)


@inner
def coordinate_near(share: Lanes) -> Lanes:
    """A coordinate that gives this share, kept off the sides of the box, where the gradient vanishes."""
    coordinate = min(max(share, 1e-3), 1.0 - 1e-3)
    for i in range(WIDTH):
        coordinate = with_lane(coordinate, i, 0.5 - math.sin(math.asin(1.0 - 2.0 * lane(coordinate, i)) / 3.0))
    return coordinate


def project(limits: Floats, ceiling: float, parameters: Floats) -> tuple[Floats, Floats]:
    """`parameters` [skill, parameter] moved into each skill's box, and their shares of it."""
    moved, shares = np.array(parameters, np.float64, order="C"), np.empty(parameters.shape)
    _place_all(limits, ceiling, moved, shares, np.empty((0, 5)), True)
    return moved, shares


def from_shares(limits: Floats, ceiling: float, shares: Floats, gradient: Floats | None = None) -> Floats:
    """The parameters at `shares` [skill, parameter]. A `gradient` by them is turned into one by the shares."""
    parameters = np.zeros(shares.shape)
    _place_all(limits, ceiling, parameters, shares, np.empty((0, 5)) if gradient is None else gradient, False)
    return parameters


def on_edge(limits: Floats, ceiling: float, parameters: Floats) -> Flags:
    """[skill, parameter]: whether it is free to move, and lies at an end of its interval."""
    shares = project(limits, ceiling, parameters)[1]
    return np.asarray((np.minimum(shares, 1.0 - shares) < 10 * MARGIN) & (limits[:, LOW] < limits[:, HIGH]))


@kernel
def _place_all(
    limits: Floats, ceiling: float, parameters: Floats, shares: Floats, gradients: Floats, project: bool
) -> None:
    p, share, gradient, slopes = local_vectors(5), local_vectors(5), local_vectors(5), local_vectors(SLOPES)
    for skill in range(len(limits)):
        for i in range(5):
            p[i], share[i] = splat(parameters[skill, i]), splat(shares[skill, i])
            gradient[i] = splat(gradients[skill, i] if len(gradients) else 0.0)
        place(limits[skill], ceiling, share, p, slopes, np.bool_(project))
        pull_back(ceiling, share, slopes, gradient)
        for i in range(5):
            parameters[skill, i], shares[skill, i] = lane(p[i], 0), lane(share[i], 0)
            if len(gradients):
                gradients[skill, i] = lane(gradient[i], 0)
