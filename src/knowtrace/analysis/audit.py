"""`audit` and `repair`: what is wrong with a table of parameters, and the least change that mends it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtrace.core import status
from knowtrace.core.findings import CODES, is_unsafe
from knowtrace.core.parameters import NAMES, Parameters
from knowtrace.core.region import ceiling_for, learn_limit_line
from knowtrace.kernels.arrays import Floats
from knowtrace.model.columns import with_parameters
from knowtrace.model.model import Model, checked_model

_ROOM = 1e-4  # How far inside the region's strict inequalities a repair lands.
_POINTS, _ZOOMS, _SKILLS_AT_ONCE = 11, 8, 1000


class Repair(NamedTuple):
    model: Model
    changes: pl.DataFrame
    """skill, parameter, before, after: one row for each value that moved."""


def audit(model: Model, threshold: float | None = None) -> pl.DataFrame:
    """One row for each finding: skill, code, severity (error, warning or note) and message. Errors come first."""
    rank = {code: position for position, code in enumerate(CODES)}
    rows = [
        (skill, code, CODES[code][0], message) for skill, (code, message) in checked_model(model).findings(threshold)
    ]
    rows.sort(key=lambda row: rank[row[1]])
    return pl.DataFrame(rows, dict.fromkeys(["skill", "code", "severity", "message"], str), orient="row")


def repair(model: Model, threshold: float | None = None) -> Repair:
    """Move each skill that has an error, or cannot be learned at all, to the nearest valid parameters.

    Nearest is by plain distance, not by fit, and lies on the region's edge. With the log at hand, refit instead.
    """
    threshold = checked_model(model).threshold_or(threshold)
    old = [*model.parameters().values(), model.pooled]
    rows = [row for row, p in enumerate(old) if p.learn == 0.0 or is_unsafe(p, threshold)]
    new: dict[int, Parameters] = {}
    for first in range(0, len(rows), _SKILLS_AT_ONCE):
        some = rows[first : first + _SKILLS_AT_ONCE]
        nearest = _nearest_valid(np.array([old[row] for row in some]), ceiling_for(threshold))
        new |= dict(zip(some, map(Parameters._make, nearest.tolist()), strict=True))
    pooled, skills = new.pop(len(old) - 1, model.pooled), model.skills
    changes = [
        (skills[row], name, before, after)
        for row, p in new.items()
        for name, before, after in zip(NAMES, old[row], p, strict=True)
        if before != after
    ]
    columns = with_parameters(model.columns, new, status.REPAIRED)
    # Under a ceiling, every class and level gives way as far as it must.
    effects = model.effects and replace(
        model.effects, ceiling=min(model.effects.ceiling or 1.0, ceiling_for(threshold))
    )
    return Repair(
        replace(model, columns=columns, pooled=pooled, threshold=threshold, details={}, effects=effects),
        pl.DataFrame(changes, {"skill": str, "parameter": str, "before": float, "after": float}, orient="row"),
    )


def _nearest_valid(old: Floats, ceiling: float) -> Floats:
    """For a given guess and forget, the valid slip and learn form a polygon; zoom in on the best such pair."""
    prior, learn, forget, guess, slip = old.T[:, :, None]
    across, down = (np.ravel(axis) for axis in np.meshgrid(*[np.linspace(-1.0, 1.0, _POINTS)] * 2))
    at_guess, at_forget, reach = guess, forget, 1.0
    for _ in range(_ZOOMS):
        guesses = (at_guess + reach * across).clip(0.0, 1.0 - _ROOM)
        forgets = (at_forget + reach * down).clip(0.0, 1.0 - 10 * _ROOM / ceiling) * (forget > 0.0)
        top, slope = learn_limit_line(forgets, ceiling)
        slope = slope / (1.0 - guesses)  # Now by slip, rather than by u.
        most_slip = np.minimum((1.0 - guesses) * (1.0 - _ROOM), (top - _ROOM * ceiling) / slope)
        excess = np.maximum(learn + slope * slip - top, 0.0) / (1.0 + slope**2)
        slips = (slip - excess * slope).clip(0.0, most_slip)
        learns = np.minimum(np.where(learn > 0.0, learn, _ROOM * ceiling), top - slope * slips)
        distances = (guesses - guess) ** 2 + (forgets - forget) ** 2 + (slips - slip) ** 2 + (learns - learn) ** 2
        best = distances.argmin(axis=1)[:, None]
        at_learn, at_forget, at_guess, at_slip = (
            np.take_along_axis(a, best, 1) for a in (learns, forgets, guesses, slips)
        )
        reach /= 4.0
    return np.hstack([prior.clip(max=ceiling), at_learn, at_forget, at_guess, at_slip])
