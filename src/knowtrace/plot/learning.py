"""A skill's learning curve: observed, and as the model or a fitted function has it."""

from typing import Any, Unpack

import altair as alt
import numpy as np
import polars as pl

from knowtrace.analysis.attention import optional_log
from knowtrace.analysis.curves import fit_curves, observed_curves
from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.reading import ReadOptions
from knowtrace.logs.read import as_log
from knowtrace.model.model import Model, checked_model
from knowtrace.plot import style
from knowtrace.plot.choosing import one_of
from knowtrace.plot.style import Chart, counting, finished, keyed, tips, unit, values

LONGEST, USUAL = 30, 20
_ENOUGH_STUDENTS, _SHORTEST, _Z = 5, 5, 1.959964
_OBSERVED = "Observed"
_ALONG = "Practice opportunity (1 = first)"
_FROM_ONE = "datum.value < 1 ? '' : datum.label"
MODEL_LINES = {"predicted": "Model, for these students", "p_correct": "Model, if nobody left"}
MODEL_ALONE = {"p_correct": "Answers right", "known": "Knows the skill"}


def learning_curve(
    model: Model,
    skill: Any = None,
    /,
    data: Any = None,
    *,
    opportunities: int | None = None,
    **options: Unpack[ReadOptions],
) -> Chart:
    """A skill's curve by the model; with `data`, beside the observed one and the number of students remaining.

    By default the curve ends after 30 opportunities, or once fewer than 5 students remain.
    """
    skill = one_of("skill", skill, checked_model(model).skills, "The model")
    title = f"Learning curve: {skill}"
    if (log := optional_log(model, data, options)) is None:
        points = model.curve_points(USUAL if opportunities is None else opportunities).filter(skill=skill)
        return finished(curve_chart(values(numbered(points)), MODEL_ALONE, False), title, "As the model expects it.")
    one_of("skill", skill, log.skills.names.to_list(), log.source.name)
    points = beside_model(_of_skill(observed_curves(log, model), skill, opportunities), model)
    note = "Dots, with 95% intervals, should follow the solid line: it allows for who has left."
    return finished(curve_chart(values(points), MODEL_LINES), title, note)


def curve_shapes(
    data: Any, skill: Any = None, /, *, opportunities: int | None = None, **options: Unpack[ReadOptions]
) -> Chart:
    """A skill's observed curve, with the exponential and the power law that `fit_curves` finds for it."""
    log = as_log(data, options)
    skill = one_of("skill", skill, names := log.skills.names.to_list(), log.source.name)
    log = log.take(log.skills.codes == names.index(skill), "other skills")
    fitted = fit_curves(log).row(0, named=True)
    if fitted["better"] is None:
        raise KnowtraceError(f"Skill {quoted(skill)} has answers at under three opportunities, too few for a curve.")
    points = _of_skill(observed_curves(log), skill, opportunities)
    j = points["opportunity"].to_numpy()
    points = points.with_columns(
        exponential=fitted["asymptote"] - fitted["amplitude"] * np.exp(-fitted["rate"]) ** j,
        power=fitted["power_asymptote"] - fitted["power_amplitude"] * (j + 1.0) ** -fitted["power_rate"],
    )
    lines = {"exponential": "Exponential", "power": "Power law"}
    verdict = (
        f"The {lines[fitted['better']].lower()} fits better, by {fitted['advantage']:.2f} in log-likelihood."
        if fitted["better"] in lines
        else "Both fit equally well."
    )
    chart = curve_chart(values(numbered(points)), lines)
    return finished(chart, f"Exponential and power law: {skill}", f"{verdict} Dots have 95% intervals.")


def worth_drawing(observed: pl.DataFrame, opportunities: int | None = None) -> pl.DataFrame:
    """The rows of `observed_curves` up to where they become noise, with Wilson's interval in low and high."""
    j, n, share = pl.col("opportunity"), pl.col("students"), pl.col("observed")
    if opportunities is None:
        kept = (j < LONGEST) & ((n >= _ENOUGH_STUDENTS) | (j < _SHORTEST) | (n == n.max().over("skill")))
    else:
        kept = j < checks.whole("opportunities", opportunities, 1, 10_000)
    middle = (n * share + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * (n * share * (1 - share) + _Z**2 / 4).sqrt() / (n + _Z**2)
    return observed.filter(kept).with_columns(low=(middle - reach).clip(0, 1), high=(middle + reach).clip(0, 1))


def beside_model(points: pl.DataFrame, model: Model) -> pl.DataFrame:
    closed = model.curve_points(max(points["opportunity"], default=0) + 1).drop("known")
    return numbered(points.join(closed, on=["skill", "opportunity"], maintain_order="left"))


def numbered(points: pl.DataFrame) -> pl.DataFrame:
    """Readers count from 1."""
    return points.with_columns(pl.col("opportunity") + 1)


def _of_skill(observed: pl.DataFrame, skill: str, opportunities: int | None) -> pl.DataFrame:
    if (points := worth_drawing(observed.filter(skill=skill), opportunities)).is_empty():
        raise KnowtraceError(f"Skill {quoted(skill)} has no right or wrong answers to draw. Try more opportunities.")
    return points


def curve_chart(data: Any, lines: dict[str, str], observed: bool = True) -> Any:
    """Two columns as lines; if `observed`, over the dots and above the students. The report names its data."""
    first, second = lines.values()
    colours = {**({_OBSERVED: style.INK} if observed else {}), first: style.BLUE, second: style.RED}
    strokes = {**({_OBSERVED: "circle"} if observed else {}), first: "M-1.6,0H1.6", second: "M-1.6,0H-.4M.4,0H1.6"}
    legend = alt.Legend(
        symbolType=alt.expr(f"{strokes}[datum.value]"), symbolStrokeWidth=2, symbolSize=70, labelOffset=6
    )
    colour, share = keyed(alt.Color, "series", colours, legend=legend), "Share right" if observed else "Share"
    base = alt.Chart().encode(counting("opportunity", None if observed else _ALONG, labelExpr=_FROM_ONE))
    fitted = (
        base.transform_fold(list(lines), ["column", "share"])
        .transform_calculate(series=f"{lines}[datum.column]")
        .mark_line(strokeWidth=2.2, aria=False)
        .encode(
            unit(alt.Y, "share", share, "%"),
            colour,
            keyed(alt.StrokeDash, "column", dict(zip(lines, (style.SOLID, style.DASHED), strict=True)), legend=None),
        )
    )
    if not observed:
        return fitted.properties(data=data, width=style.WIDTH, height=style.HEIGHT)
    seen = base.transform_calculate(series=repr(_OBSERVED)).encode(
        tooltip=tips("opportunity:Q", "students:Q", "observed", "low", "high", next(iter(lines)), form=".1%")
    )
    bars = seen.mark_rule(color=style.PALE, strokeWidth=2, aria=False).encode(
        unit(alt.Y, "low", share, "%"), y2="high:Q"
    )
    dots = seen.mark_point(size=22, fill=style.INK, opacity=1).encode(unit(alt.Y, "observed", share, "%"), colour)
    remaining = seen.mark_rule(color="#9aa5b4", strokeWidth=5, aria=False).encode(
        counting("opportunity", _ALONG, labelExpr=_FROM_ONE),
        alt.Y("students:Q", title="Students", axis={"tickCount": 2, "format": ",d", "tickMinStep": 1}),
        y2=alt.datum(0),
    )
    curve = alt.layer(bars, fitted, dots).properties(width=style.WIDTH, height=style.HEIGHT - 50)
    return alt.vconcat(curve, remaining.properties(width=style.WIDTH, height=56), data=data, spacing=10).resolve_scale(
        x="shared"
    )
