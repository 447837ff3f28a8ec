"""How far to trust a model: its calibration, what a threshold costs, and its parameters' intervals."""

from collections.abc import Iterable
from typing import Any, Unpack

import altair as alt
import polars as pl

from knowtrace.analysis.evaluation import evaluate
from knowtrace.analysis.practice import DEFAULT_CAP
from knowtrace.analysis.practice import practice as planned
from knowtrace.core.errors import counted
from knowtrace.core.parameters import NAMES
from knowtrace.core.reading import ReadOptions
from knowtrace.model.model import Model, checked_model
from knowtrace.plot import style
from knowtrace.plot.choosing import one_skill, some_skills
from knowtrace.plot.style import Chart, chart_of, diagonal, finished, keyed, skill_axis, tips, unit

_THRESHOLDS = (0.8, 0.9, 0.95, 0.98, 0.99)


def calibration(model: Model, data: Any, **options: Unpack[ReadOptions]) -> Chart:
    """The share of right answers against the chance predicted. It is honest only on answers held out of the fit."""
    return calibration_chart(evaluate(model, data, **options).calibration)


def calibration_chart(table: pl.DataFrame) -> Chart:
    base = chart_of(table).encode(
        unit(alt.X, "predicted", "Predicted chance of a right answer", "%"), unit(alt.Y, "observed", "Share right", "%")
    )
    dots = base.mark_circle(color=style.BLUE, opacity=1, stroke="white").encode(
        alt.Size("answers:Q", scale=alt.Scale(range=[30, 420]), legend=None),
        tooltip=tips("predicted", "observed", "answers:Q", form=".1%"),
    )
    layers = alt.layer(base.mark_line(color=style.SKY, strokeWidth=1.5, aria=False), diagonal(), dots)
    note = f"{table['answers'].sum():,} answers; larger dots hold more. On the dashed line, predictions are exact."
    return finished(layers.properties(width=400, height=320), "Calibration", note)


def practice(model: Model, skill: Any = None, *, thresholds: Iterable[float] | None = None) -> Chart:
    """Answers until mastery against false mastery, by threshold: for one skill, or the mean over all."""
    model = checked_model(model) if skill is None else one_skill(checked_model(model), skill)
    table = planned(model, usual_thresholds(model.threshold) if thresholds is None else thresholds)
    return practice_chart(table, model.threshold)


def usual_thresholds(own: float) -> list[float]:
    return sorted({*_THRESHOLDS, own})


def mean_practice(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by("threshold").agg(pl.mean("mean_answers", "false_mastery", "still_going")).sort("threshold")


def practice_chart(table: pl.DataFrame, own: float) -> Chart:
    looks = {"Threshold in use": (style.RED, "diamond"), "Other thresholds": (style.BLUE, "circle")}
    kind = pl.when(threshold=own).then(pl.lit("Threshold in use")).otherwise(pl.lit("Other thresholds"))
    base = chart_of(mean_practice(table).with_columns(kind=kind)).encode(
        alt.X("mean_answers:Q", title="Mean answers until mastery", axis={"tickCount": 6}).scale(
            zero=False, padding=30
        ),
        alt.Y("false_mastery:Q", title="False mastery", axis={"format": "~%", "tickCount": 5}).scale(
            domainMin=0, padding=20
        ),
        tooltip=[*tips("threshold:Q", "mean_answers", form=".1f"), *tips("false_mastery", "still_going", form=".1%")],
    )
    layers = alt.layer(
        base.mark_line(color=style.SKY, strokeWidth=1.5, aria=False).encode(order="threshold:Q"),
        base.mark_point(filled=True, size=110, opacity=1).encode(
            keyed(alt.Color, "kind", {name: colour for name, (colour, _) in looks.items()}),
            keyed(alt.Shape, "kind", {name: shape for name, (_, shape) in looks.items()}),
        ),
        base.mark_text(align="left", dx=7, dy=-9, aria=False).encode(text="threshold:Q"),
    )
    skills = table["skill"].unique()
    scope = f"Skill {skills[0]}" if len(skills) == 1 else f"The mean of {counted(len(skills), 'skill')}"
    note = (
        f"{scope}, for students who behave as the model says and give up to {DEFAULT_CAP} answers. "
        "False mastery is the share of those who stop that lack the skill."
    )
    return finished(layers.properties(width=style.WIDTH, height=style.HEIGHT), "What a threshold costs", note)


def parameters(model: Model, skills: Iterable[Any] | None = None) -> Chart:
    """Each skill's parameters with their 95% intervals. By default, the 40 most practised skills."""
    table, note = some_skills(checked_model(model).params(), skills, "The model")
    table = table.sort("prior", descending=True, maintain_order=True)
    intervals = any(table[f"{name}_low"].count() for name in NAMES)
    panels: list[Any] = []
    for name in (name for name in NAMES if name != "forget" or any(table["forget"])):
        rows = table.select("skill", low=f"{name}_low", high=f"{name}_high", estimate=name)
        base = chart_of(rows).encode(
            skill_axis(labels=not panels, grid=True), tooltip=tips("skill:N", "estimate", "low", "high")
        )
        # Without an interval, a plain dot would pass for a precise value.
        fill = alt.expr(f"isValid(datum.low) || {int(not intervals)} ? '{style.BLUE}' : 'white'")
        dots = base.mark_point(stroke=style.BLUE, strokeWidth=1.3, fill=fill, size=32, opacity=1)
        # A skill without an interval keeps its row, and so its place in the order.
        bars = base.transform_calculate(
            start="isValid(datum.low) ? datum.low : datum.estimate",
            end="isValid(datum.high) ? datum.high : datum.estimate",
        ).mark_rule(color=style.SKY, strokeWidth=2.5)
        panel = alt.layer(
            bars.encode(unit(alt.X, "start", name.capitalize(), "~g", 2), x2="end:Q"),
            dots.encode(unit(alt.X, "estimate", name.capitalize(), "~g", 2)),
            view=alt.ViewBackground(stroke=style.PALE),
        )
        panels.append(panel.properties(width=130, height=alt.Step(24 if table.height < 15 else 17)))
    note = ("Lines are 95% intervals; a ring has none." if intervals else "This model has no intervals.") + note
    return finished(alt.hconcat(*panels, spacing=18), "Parameters by skill", note)
