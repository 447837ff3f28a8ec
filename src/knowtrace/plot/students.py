"""One student's beliefs, and a class's mastery."""

from collections.abc import Iterable
from typing import Any, Unpack

import altair as alt
import numpy as np
import polars as pl

from knowtrace.core.parameters import NO_EVIDENCE, RIGHT, WRONG
from knowtrace.core.reading import ReadOptions
from knowtrace.model.model import Model, checked_model
from knowtrace.model.tracing import log_for
from knowtrace.plot import style
from knowtrace.plot.choosing import one_of, some_skills
from knowtrace.plot.style import Chart, chart_of, counting, finished, keyed, skill_axis, tips, unit

_EVENTS = {
    None: ("Prior", style.GREY, "square"),
    RIGHT: ("Right", style.BLUE, "circle"),
    WRONG: ("Wrong", style.RED, "triangle-down"),
    NO_EVIDENCE: ("No evidence", style.GREY, "diamond"),
}
_STANDINGS = {"Mastered": style.BLUE, "Likelier known than not": style.SKY, "Likelier unknown": style.ORANGE}


def belief(
    model: Model,
    data: Any,
    student: Any = None,
    skill: Any = None,
    /,
    *,
    threshold: float | None = None,
    **options: Unpack[ReadOptions],
) -> Chart:
    """The belief that one student knows one skill, answer by answer."""
    threshold = checked_model(model).threshold_or(threshold)
    log = log_for(model, data, options)
    student = one_of("student", student, names := log.students.names.to_list(), log.source.name)
    # All of the student's skills stay, since a model may draw on them.
    log = log.take(log.students.codes == names.index(student), "other students")
    skill = one_of("skill", skill, log.skills.names.to_list(), "That student")
    rows = model.predict(log)
    rows = (rows if log.keys is None else rows[np.argsort(log.keys, kind="stable")]).filter(skill=skill)
    outcomes = [None, *rows["correct"]]
    events = [look for outcome, look in _EVENTS.items() if outcome in outcomes]
    base = chart_of({
        "answer": range(len(outcomes)),
        "known": [rows["known_before"][0], *rows["known_after"]],
        "event": [_EVENTS[outcome][0] for outcome in outcomes],
    }).encode(counting("answer", "Answers given"), unit(alt.Y, "known", "Belief that the skill is known"))  # fmt: skip
    marks = base.mark_point(filled=True, opacity=1, size=90 if len(outcomes) < 50 else 30).encode(
        keyed(alt.Color, "event", {name: colour for name, colour, _ in events}),
        keyed(alt.Shape, "event", {name: shape for name, _, shape in events}),
        tooltip=tips("answer:Q", "event:N", "known"),
    )
    level = chart_of({"known": [threshold]}).encode(y="known:Q")
    rule = level.mark_rule(color=style.GREY, strokeDash=style.DASHED)
    label = level.mark_text(text=f"Threshold {threshold:g}", x="width", dx=6, align="left", color=style.GREY)
    layers = alt.layer(base.mark_line(color=style.PALE, strokeWidth=2), rule, label, marks)
    return finished(
        layers.properties(width=style.WIDTH, height=style.HEIGHT),
        f"Belief, answer by answer: {skill}",
        f"Student {student}.",
    )


def mastery(
    model: Model,
    data: Any,
    skills: Iterable[Any] | None = None,
    *,
    threshold: float | None = None,
    **options: Unpack[ReadOptions],
) -> Chart:
    """For each skill, the share of its students who have mastered it. By default, the 40 most practised skills."""
    threshold = checked_model(model).threshold_or(threshold)
    done, likely = pl.col("mastered"), pl.col("known") >= 0.5
    shares = dict(zip(_STANDINGS, (done.mean(), (~done & likely).mean(), (~done & ~likely).mean()), strict=True))
    table = model.mastery(data, threshold, **options).group_by("skill")
    counts, note = some_skills(
        table.agg(pl.sum("answers"), students=pl.len(), **shares).sort("skill"), skills, "The log"
    )
    counts = counts.sort("Mastered", descending=True, maintain_order=True)
    base = chart_of(counts).encode(skill_axis())
    starts = "[0, datum.Mastered, 1 - datum['Likelier unknown']]"
    bars = (
        base.transform_fold(list(_STANDINGS), ["standing", "share"])
        # Vega's own stacking fails on a skill named like a property of every object, such as "constructor".
        .transform_calculate(start=f"{starts}[indexof({list(_STANDINGS)}, datum.standing)]")
        .transform_calculate(end="datum.start + datum.share")
        .mark_bar(stroke="white", strokeWidth=1)
        .encode(
            unit(alt.X, "start", "Share of the skill's students", "%"),
            keyed(alt.Color, "standing", _STANDINGS),
            x2="end:Q",
            tooltip=tips("skill:N", "standing:N", "share", "students:Q", form=".1%"),
        )
    )
    sizes = base.mark_text(x="width", dx=6, align="left", color=style.GREY).encode(alt.Text("students:Q", format=","))
    layers = alt.layer(bars, sizes).properties(
        width=style.WIDTH - 100, height=alt.Step(26 if counts.height < 15 else 18)
    )
    note = f"At a threshold of {threshold:g}. Numbers count the students.{note}"
    return finished(layers, "Mastery by skill", note)
