"""Tables of what follows from a model's parameters alone."""

from typing import TYPE_CHECKING

import polars as pl

from knowtrace.core import curve
from knowtrace.core.belief import chance_right
from knowtrace.core.fixed_points import fixed_points, learn_limit
from knowtrace.core.parameters import RIGHT, WRONG

if TYPE_CHECKING:
    from knowtrace.model.model import Model


def fixed_points_table(model: "Model") -> pl.DataFrame:
    names = ["wrong_stable", "wrong_unstable", "right_stable", "right_unstable", "learn_limit"]
    rows = [
        (skill, *fixed_points(p, WRONG), *fixed_points(p, RIGHT), learn_limit(p))
        for skill, p in model.parameters().items()
    ]
    return pl.DataFrame(rows, {"skill": str, **dict.fromkeys(names, float)}, orient="row")


def curves_table(model: "Model") -> pl.DataFrame:
    rows = [(skill, *curve.curve(p)) for skill, p in model.parameters().items()]
    return pl.DataFrame(rows, {"skill": str, **dict.fromkeys(curve.Curve._fields, float)}, orient="row")


def curve_points_table(model: "Model", opportunities: int) -> pl.DataFrame:
    rows = [
        (skill, j, known := curve.known_at(p, j), chance_right(known, p.guess, p.slip))
        for skill, p in model.parameters().items()
        for j in range(opportunities)
    ]
    return pl.DataFrame(rows, {"skill": str, "opportunity": int, "known": float, "p_correct": float}, orient="row")
