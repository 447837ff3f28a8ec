"""Figure 4 of van de Sande's paper: the valid region, with a model's skills in it."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from knowtrace.analysis.audit import audit
from knowtrace.core.errors import counted
from knowtrace.core.findings import ERROR
from knowtrace.core.parameters import NAMES
from knowtrace.core.region import ceiling_for, learn_limit_line
from knowtrace.model.model import Model
from knowtrace.plot import style
from knowtrace.plot.choosing import as_model
from knowtrace.plot.style import Chart, chart_of, finished, keyed, tips, unit

_SIDE, _FURTHEST = 300, 1.25
_SAFE, _UNSAFE = "No error in the audit", "Error in the audit"


def valid_region(model: Model | Mapping[str, float], *, threshold: float | None = None) -> Chart:
    """The limits of eqs. 15 and 16, with each skill placed against them.

    The paper's surface depends on guess and slip only through slip / (1 - guess), so two flat views show all of it.
    """
    model = as_model(model)
    threshold = model.threshold_or(threshold)
    unsafe = audit(model, threshold).filter(severity=ERROR)["skill"].unique().to_list()
    table = model.params().select(
        "skill",
        *NAMES,
        ratio=(pl.col("slip") / (1 - pl.col("guess"))).fill_nan(_FURTHEST).clip(upper_bound=_FURTHEST),
        verdict=pl.when(pl.col("skill").is_in(unsafe)).then(pl.lit(_UNSAFE)).otherwise(pl.lit(_SAFE)),
    )
    skills = chart_of(table.sort("verdict", descending=True)).mark_point(filled=True, size=42, opacity=0.75)
    skills = skills.encode(
        keyed(alt.Color, "verdict", {_SAFE: style.BLUE, _UNSAFE: style.RED}),
        keyed(alt.Shape, "verdict", {_SAFE: "circle", _UNSAFE: "triangle-up"}),
        tooltip=tips("skill:N", *NAMES),
    )
    plane = skills.encode(unit(alt.X, "guess", "Guess"), unit(alt.Y, "slip", "Slip"))
    ratio = alt.X("ratio:Q", title="Slip / (1 \N{MINUS SIGN} guess)", scale={"domain": [0, _FURTHEST], "nice": False})
    side = skills.encode(ratio.axis(format=".1f", tickCount=6), unit(alt.Y, "learn", "Learn"))
    top, slope = learn_limit_line(0.0, ceiling_for(threshold))
    stricter = chart_of({"x": [0.0, top / slope], "y": [top, 0.0]}).encode(x="x:Q", y="y:Q")
    views = [
        alt.layer(*_triangle("guess + slip = 1", 45.0), plane),
        alt.layer(
            *_triangle("limit on learn", 51.3),
            stricter.mark_line(color=style.GREY, strokeDash=style.DASHED, size=1),
            side,
        ),
    ]
    note = (
        f"{len(unsafe):,} of {counted(table.height, 'skill')} with an error. "
        "Valid parameters lie in both shaded areas. "
        f"Under the dashed line, wrong answers also stay short of the threshold of {threshold:g}. "
        "A prior at the threshold is an error too."
    )
    if any(table["forget"]):
        note += " The limits on learn are drawn for no forgetting."
    if _FURTHEST in table["ratio"]:
        note += f" Ratios over {_FURTHEST} are drawn at the edge."
    sized = (view.properties(width=_SIDE, height=_SIDE) for view in views)
    return finished(alt.hconcat(*sized, spacing=30), "The valid region", note)


def _triangle(edge: str, angle: float) -> list[Any]:
    area = chart_of({"x": [0.0, 1.0], "y": [1.0, 0.0]}).mark_area(
        color=style.BLUE, opacity=0.08, line={"color": style.GREY}
    )
    label = chart_of({"x": [0.5], "y": [0.5]}).mark_text(text=edge, angle=angle, dy=-10, color=style.GREY)
    return [layer.encode(x="x:Q", y="y:Q") for layer in (area, label)]
