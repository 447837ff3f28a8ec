"""The look that all charts share. It is set on each chart, so the caller's Altair theme stays as it is."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import altair as alt
import polars as pl

from knowtrace.core.errors import printable

Chart: TypeAlias = alt.Chart | alt.LayerChart | alt.VConcatChart | alt.HConcatChart | alt.ConcatChart | alt.FacetChart

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes and dashes repeat what they say.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#1c2430", "#5b6675", "#c3cad4"
SOLID, DASHED = [1, 0], [6, 4]
WIDTH, HEIGHT = 520, 280

_LETTERS_IN_A_TITLE, _LETTERS_IN_A_NOTE = 64, 92
_TEXT = {"labelFontSize": 12, "titleFontSize": 12, "labelColor": INK, "titleColor": INK}
_CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "padding": 10,
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        **{"labelColor": GREY, "titleFontWeight": "normal", "titlePadding": 8, "labelPadding": 4, "labelLimit": 240},
        **{"gridColor": "#e9ecf1", "domainColor": PALE, "tickColor": PALE},
    },
    "legend": {**_TEXT, "orient": "top", "title": None, "labelLimit": 260, "columnPadding": 16, "offset": 16},
    "header": {**_TEXT, "title": None, "labelFontWeight": "bold", "labelFontSize": 13},
    "title": {
        **{"anchor": "start", "fontSize": 16, "color": INK, "offset": 14, "subtitlePadding": 6},
        **{"subtitleFontSize": 12, "subtitleColor": GREY, "subtitleLineHeight": 16},
    },
    "text": {"fontSize": 12, "color": INK},
}


def finished(chart: Any, title: str, note: str = "") -> Chart:
    lines = textwrap.wrap(printable(title), _LETTERS_IN_A_TITLE, max_lines=2, placeholder=" …")
    heading = alt.Title(lines, subtitle=textwrap.wrap(printable(note), _LETTERS_IN_A_NOTE))
    return chart.properties(title=heading, description=printable(f"{title}. {note}".strip())).configure(**_CONFIG)


def values(table: pl.DataFrame) -> Any:
    """A table as a chart's data. Control characters are spelled out, since SVG cannot hold them."""
    texts = [
        pl.Series(name, [text and printable(text) for text in table[name]], pl.String)
        for name, kind in table.schema.items()
        if kind == pl.String
    ]
    return {"values": table.with_columns(texts).to_dicts()}


def chart_of(table: pl.DataFrame | Mapping[str, Sequence[Any]]) -> alt.Chart:
    return alt.Chart(values(pl.DataFrame(table)))


def unit(channel: Any, field: str, title: str | None, form: str = ".1f", ticks: int = 5) -> Any:
    """An axis from 0 to 1."""
    return channel(f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis={"format": form, "tickCount": ticks})


def counting(field: str, title: str | None, **axis: Any) -> alt.X:
    """An axis of whole numbers, with room for the marks at its ends."""
    whole = {"format": "d", "tickMinStep": 1, "grid": False, "labelOverlap": True, "labelSeparation": 8}
    return alt.X(f"{field}:Q", title=title, scale=alt.Scale(zero=False, nice=False, padding=12), axis=whole | axis)


def keyed(channel: Any, field: str, looks: Mapping[str, Any], **options: Any) -> Any:
    """A colour, shape or dash for each named series."""
    return channel(f"{field}:N", scale=alt.Scale(domain=list(looks), range=list(looks.values())), **options)


def skill_axis(**axis: Any) -> alt.Y:
    return alt.Y("skill:N", title=None, sort=None, axis={"ticks": False, "domain": False, "labelColor": INK, **axis})


def tips(*fields: str, form: str = ".3f") -> list[alt.Tooltip]:
    """Fields with a type, such as "skill:N", are shown as they are; the others are numbers."""
    return [alt.Tooltip(name) if ":" in name else alt.Tooltip(f"{name}:Q", format=form) for name in fields]


def diagonal() -> alt.Chart:
    line = chart_of({"at": [0.0, 1.0]}).mark_line(color=GREY, strokeDash=DASHED, strokeWidth=1, aria=False)
    return line.encode(x="at:Q", y="at:Q")
