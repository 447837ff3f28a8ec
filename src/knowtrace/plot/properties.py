"""Figures 1 to 3 of van de Sande's paper, for any parameters."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from knowtrace.analysis import curves
from knowtrace.core.belief import update
from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import RIGHT, WRONG
from knowtrace.model.model import Model
from knowtrace.plot import style
from knowtrace.plot.choosing import GIVEN, one_skill
from knowtrace.plot.style import Chart, chart_of, counting, diagonal, finished, keyed, tips, unit

_SIDE, _POINTS = 360, 201


def curve(model: Model | Mapping[str, float], skill: Any = None, *, opportunities: int = 30) -> Chart:
    """The chance of a right answer by opportunity (Figure 1). `model` may be a dict of one skill's parameters."""
    alone = one_skill(model, skill)
    _, asymptote, amplitude, rate = alone.curves().row(0)
    line = chart_of(alone.curve_points(opportunities).drop("skill")).mark_line(
        color=style.BLUE, point={"color": style.BLUE}
    )
    line = line.encode(
        counting("opportunity", "Opportunity j (0 = first)"),
        unit(alt.Y, "p_correct", "Chance of a right answer"),
        tooltip=tips("opportunity:Q", "p_correct", "known"),
    )
    level = chart_of({"p_correct": [asymptote]}).encode(y="p_correct:Q")
    label = level.mark_text(text=f"Asymptote {asymptote:.3g}", x="width", dx=6, align="left", color=style.GREY)
    layers = alt.layer(level.mark_rule(color=style.GREY, strokeDash=style.DASHED), label, line)
    sign = "+" if amplitude < 0 else "\N{MINUS SIGN}"
    formula = "" if rate is None else f"{asymptote:.3g} {sign} {abs(amplitude):.3g} exp(\N{MINUS SIGN}{rate:.3g} j). "
    return _titled(layers.properties(width=style.WIDTH, height=style.HEIGHT), "Learning curve", alone, formula)


def curve_family(model: Model | Mapping[str, float], skill: Any = None) -> Chart:
    """Every pair of prior and guess that gives this skill's curve (Figure 2)."""
    alone = one_skill(model, skill)
    if (rate := (shape := alone.curves().row(0))[3]) is None:
        raise KnowtraceError(
            "Learn and forget add up to more than 1, so this curve swings, and no parameters without forgetting "
            "share it. Draw it with plot.curve."
        )
    family = chart_of(curves.curve_family(shape[1], shape[2], rate, points=_POINTS))
    axes = unit(alt.X, "prior", "Prior"), unit(alt.Y, "guess", "Guess")
    own = chart_of(alone.params().select("prior", "guess")).encode(*axes, tooltip=tips("prior", "guess"))
    layers = alt.layer(
        family.mark_line(color=style.BLUE, strokeWidth=2.2).encode(*axes),
        own.mark_circle(color=style.INK, size=90, opacity=1),
        own.mark_text(text="These parameters", align="left", dx=8, dy=-10),
    )
    note = "Each point on the line gives the same mean curve; only whole sequences of answers tell them apart. "
    if alone.params()["forget"][0]:
        note += "The line is for parameters without forgetting, so the dot lies off it. "
    return _titled(layers.properties(width=_SIDE, height=_SIDE), "Equal curves", alone, note)


def update_maps(model: Model | Mapping[str, float], skill: Any = None) -> Chart:
    """The belief after a right and a wrong answer against the belief before, with the fixed points (Figure 3)."""
    alone = one_skill(model, skill)
    (p,), found = alone.parameters().values(), alone.fixed_points().row(0, named=True)
    answers = {"right": ("After a right answer", RIGHT), "wrong": ("After a wrong answer", WRONG)}
    maps = [
        (name, before, update(before, 1.0 - before, 0, outcome, p.learn, p.forget, p.guess, p.slip)[0])
        for name, outcome in answers.values()
        for before in np.linspace(0.0, 1.0, _POINTS).tolist()
    ]
    fixed = [
        (name, at, at, kind)
        for kind in ("unstable", "stable")
        for answer, (name, _) in answers.items()
        if (at := found[f"{answer}_{kind}"]) is not None and -1e-9 <= at <= 1.0 + 1e-9
    ]
    columns = {"answer": pl.String, "before": pl.Float64, "after": pl.Float64}
    looks = {answers["right"][0]: style.BLUE, answers["wrong"][0]: style.RED}
    channels = unit(alt.X, "before", "Belief before"), unit(alt.Y, "after", "Belief after")
    colour = keyed(alt.Color, "answer", looks, legend={"symbolType": "stroke", "symbolStrokeWidth": 2.5})
    points = chart_of(pl.DataFrame(fixed, columns | {"kind": pl.String}, orient="row"))
    points = points.encode(*channels, colour, tooltip=tips("answer:N", "kind:N", "before"))
    stable, low = points.transform_filter("datum.kind == 'stable'"), "datum.before < 0.5"
    beside: dict[str, Any] = {"align": alt.expr(f"{low} ? 'left' : 'right'"), "dx": alt.expr(f"{low} ? 10 : -2")}
    layers = alt.layer(
        chart_of(pl.DataFrame(maps, columns, orient="row")).mark_line(strokeWidth=2.2).encode(*channels, colour),
        diagonal(),
        points.transform_filter("datum.kind == 'unstable'").mark_point(size=190, fill="white", opacity=1),
        stable.mark_circle(size=80, opacity=1),
        stable.mark_text(dy=alt.expr(f"{low} ? 12 : -16"), **beside).encode(alt.Text("before:Q", format=".3~f")),
    )
    note = "Above the dashed line the belief rises. Dots are stable fixed points, and rings unstable ones. "
    return _titled(layers.properties(width=_SIDE, height=_SIDE), "Update of the belief", alone, note)


def _titled(chart: Any, title: str, alone: Model, note: str) -> Chart:
    ((skill, p),) = alone.parameters().items()
    given = ", ".join(f"{name} {value:.3g}" for name, value in p._asdict().items() if value or name != "forget")
    return finished(chart, title if skill == GIVEN else f"{title}: {skill}", f"{note}{given.capitalize()}.")
