"""Tables of what follows from a model's parameters alone."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from knowtrace.core import curve
from knowtrace.core.belief import chance_right
from knowtrace.core.fixed_points import fixed_points, learn_limit
from knowtrace.core.parameters import NAMES, RIGHT, WRONG, Parameters
from knowtrace.model.effects import Effects, Term
from knowtrace.model.variants import variants

if TYPE_CHECKING:
    from knowtrace.model.model import Model


def fixed_points_table(model: "Model") -> pl.DataFrame:
    names = dict.fromkeys(["wrong_stable", "wrong_unstable", "right_stable", "right_unstable", "learn_limit"], float)
    labels: dict[str, type] = {"skill": str}
    cases: list[tuple[tuple[Any, ...], Parameters]] = [((skill,), p) for skill, p in model.parameters().items()]
    if effects := model.effects:
        labels |= {"by": str, "class": str, "ability": float}
        cases = [((v.skill, v.by, v.name, v.ability), v.parameters) for v in variants(model, effects, effects.levels)]
    rows = [(*label, *fixed_points(p, WRONG), *fixed_points(p, RIGHT), learn_limit(p)) for label, p in cases]
    return pl.DataFrame(rows, labels | names, orient="row")


def classes_table(model: "Model", effects: Effects) -> pl.DataFrame:
    rows = [(*v[:4], *v.parameters) for v in variants(model, effects, [0.0]) if v.by]
    schema = {"skill": str, "by": str, "class": str, "answers": int, **dict.fromkeys(NAMES, float)}
    return pl.DataFrame(rows, schema, orient="row")


def items_table(model: "Model", effects: Effects, term: Term) -> pl.DataFrame:
    easier, harder = (pl.Series(term.offsets.get(name, [0.0] * len(term.classes))) for name in ("guess", "slip"))
    classes = classes_table(model, replace(effects, terms=[term]))
    return classes.select(
        "skill", pl.col("class").alias("item"), "answers", ((harder - easier) / 2).alias("difficulty"), "guess", "slip"
    )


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
