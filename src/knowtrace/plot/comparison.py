"""The figures of Falakmasir et al., for any result of `compare`."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import altair as alt
import polars as pl

from knowtrace.analysis.comparison_tables import Comparison
from knowtrace.analysis.metrics import METRICS
from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, printable
from knowtrace.core.parameters import NAMES
from knowtrace.plot import style
from knowtrace.plot.style import Chart, chart_of, finished, keyed, tips

_TITLES = {"rmse": "RMSE", "accuracy": "Accuracy", "auc": "AUC", "log_loss": "Log loss"}
_BOXES = "Boxes hold the middle half, with the median marked; whiskers reach up to 1.5 box widths."
_COLOURS = [style.BLUE, style.RED, style.GREEN, style.ORANGE, style.PINK, style.SKY, style.INK]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_LEAST_SIZES = 4


def compared_parameters(comparison: Comparison) -> Chart:
    """Box plots of each fit's parameters, over skills and splits (Figures 4 to 6)."""
    table = _checked(comparison).by_skill.drop_nulls("prior")
    names = [name for name in NAMES if name != "forget" or any(table["forget"])]
    panels = [_boxes(table, name, name.capitalize(), {"domain": [0, 1]}, n % 2 == 0) for n, name in enumerate(names)]
    note = f"One value for each skill and split, {comparison.protocol}. {_BOXES}"
    return finished(alt.concat(*panels, columns=2, spacing=24), "Parameters by fit", note)


def compared_scores(
    comparison: Comparison, metrics: Sequence[str] | str = ("accuracy", "rmse"), *, histograms: bool = False
) -> Chart:
    """Each fit's held-out scores over skills and splits, as box plots (Figures 11, 12) or histograms (9, 10)."""
    table = _checked(comparison).by_skill
    names = [checks.choice("metrics", name, METRICS) for name in ([metrics] if isinstance(metrics, str) else metrics)]
    if not names:
        raise KnowtraceError('metrics is empty. Name at least one, such as "rmse".')
    titles = {
        name: f"{_TITLES[name]} ({'lower' if name in ('rmse', 'log_loss') else 'higher'} is better)" for name in names
    }
    if checks.flag("histograms", histograms):
        panels = [_histograms(table, name, titles[name], n % 2 == 0) for n, name in enumerate(names)]
    else:
        panels = [_boxes(table, name, titles[name], {"zero": False}, n % 2 == 0) for n, name in enumerate(names)]
    note = f"One score for each skill and split, {comparison.protocol}. {'' if histograms else _BOXES}"
    return finished(alt.concat(*panels, columns=2, spacing=24), "Held-out scores by fit", note)


def fit_times(*comparisons: Comparison) -> Chart:
    """Seconds to fit against training answers, with a LOWESS line (Figures 7 and 8).

    Folds are all of about one size. For a range of sizes compare by `terms`, or give several comparisons.
    """
    if not comparisons:
        raise KnowtraceError("fit_times needs at least one result of compare.")
    table = pl.concat(_checked(each).times for each in comparisons).filter(pl.col("seconds") > 0)
    fits = [printable(name) for name in table["fit"].unique(maintain_order=True)]
    base = chart_of(table).encode(
        alt.X("train_answers:Q", title="Training answers (log scale)", **_logarithmic(table["train_answers"], ",")),
        alt.Y("seconds:Q", title="Seconds to fit (log scale)", **_logarithmic(table["seconds"], "~g")),
        keyed(alt.Color, "fit", dict(zip(fits, cycle(_COLOURS)))),
    )
    layers = [
        base.mark_point(filled=True, size=55, opacity=0.85).encode(
            keyed(alt.Shape, "fit", dict(zip(fits, cycle(_SHAPES)))),
            tooltip=tips("fit:N", "split:N", "train_answers:Q", "seconds"),
        )
    ]
    if smooth := table["train_answers"].n_unique() >= _LEAST_SIZES:
        layers.append(
            base.transform_calculate(x="log(datum.train_answers)", y="log(datum.seconds)")
            .transform_loess("x", "y", groupby=["fit"], bandwidth=0.8)
            .transform_calculate(train_answers="exp(datum.x)", seconds="exp(datum.y)")
            .mark_line(strokeWidth=2, clip=True)
        )
    line = "Lines are LOWESS on the logarithms." if smooth else f"A LOWESS line needs {_LEAST_SIZES} sizes."
    chart = alt.layer(*layers).properties(width=style.WIDTH, height=style.HEIGHT)
    return finished(chart, "Time to fit", f"One point for each fit and split. {line}")


def _checked(comparison: object) -> Comparison:
    if not isinstance(comparison, Comparison):
        raise KnowtraceError("This chart takes the result of compare, as in compare(log, ['em', 'sem']).")
    return comparison


def _logarithmic(numbers: pl.Series, form: str) -> dict[str, Any]:
    """Ticks at 1, 2 and 5; over a short range Vega's own are better."""
    low, high = min(numbers), max(numbers)
    ticks = [
        tick for power in range(-6, 11) for digit in (1, 2, 5) if low <= (tick := float(f"{digit}e{power}")) <= high
    ]
    axis = {"format": form, "labelOverlap": True, **({"values": ticks} if len(ticks) > 2 else {"tickCount": 5})}
    return {"scale": alt.Scale(type="log", nice=False, padding=16), "axis": axis}


def _boxes(table: pl.DataFrame, name: str, title: str, scale: dict[str, Any], labelled: bool) -> Any:
    """The quartiles are worked out here, so that the chart's size does not grow with the number of skills."""
    value = pl.col(name)
    first, third = value.quantile(0.25, "linear"), value.quantile(0.75, "linear")
    inside = value.is_between(first - 1.5 * (third - first), third + 1.5 * (third - first))
    boxes = table.group_by("fit", maintain_order=True).agg(
        low=value.filter(inside).min(),
        first=first,
        median=value.median(),
        third=third,
        high=value.filter(inside).max(),
        outlier=value.filter(~inside).round(3).unique().sort(),
    )
    fits = alt.Y("fit:N", title=None, sort=None, axis={"ticks": False, "labelColor": style.INK} if labelled else None)
    base = chart_of(boxes).encode(fits, tooltip=tips("fit:N", "low", "first", "median", "third", "high"))

    def along(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=title, scale=scale, axis={"tickCount": 5})

    return alt.layer(
        base.mark_rule(color=style.GREY).encode(along("low"), x2="high:Q"),
        base.mark_bar(size=16, fill="#cce3f0", stroke=style.BLUE).encode(along("first"), x2="third:Q"),
        base.mark_tick(size=16, thickness=2.5, color=style.INK, opacity=1).encode(along("median")),
        base.transform_flatten(["outlier"])
        .mark_circle(size=14, color=style.GREY, opacity=0.45)
        .encode(along("outlier")),
    ).properties(width=style.WIDTH // 2, height=alt.Step(30))


def _histograms(table: pl.DataFrame, name: str, title: str, labelled: bool) -> Any:
    counts = table.drop_nulls(name).group_by("fit", pl.col(name).round(3), maintain_order=True).len()
    counts = counts.with_row_index("place")
    header = {"labelAngle": 0, "labelAlign": "left", "labelFontWeight": "normal", "labels": labelled}
    return (
        chart_of(counts)
        .mark_bar(color=style.BLUE)
        .encode(
            alt.X(f"{name}:Q", bin={"maxbins": 30}, title=title, axis={"tickCount": 5, "labelOverlap": True}),
            alt.Y("sum(len):Q", title="Count", axis={"tickCount": 2, "tickMinStep": 1}),
            alt.Row("fit:N", title=None, sort={"field": "place", "op": "min"}, header=header, spacing=14),
        )
        .properties(width=style.WIDTH // 2, height=64)
    )
