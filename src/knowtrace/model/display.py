"""A model at a glance, in a terminal or a notebook."""

from collections import defaultdict
from html import escape
from typing import TYPE_CHECKING

from knowtrace.core.errors import counted, listed, printable
from knowtrace.core.findings import CODES
from knowtrace.core.parameters import NAMES

if TYPE_CHECKING:
    from knowtrace.model.model import Model

_SHOWN = ("skill", *NAMES, "answers", "status")
_MOST_ROWS = 10


def headline(model: "Model") -> str:
    origin = "given parameters" if model.method == "given" else f"method {printable(model.method)}"
    forgetting = "with" if any(model.columns["forget"]) else "no"
    varying = "".join(f"{printable(part)}, " for part in (model.effects.describe() if model.effects else ()))
    size = counted(len(model.columns["skill"]), "skill")
    return f"BKT model of {size} ({origin}, {forgetting} forgetting, {varying}mastery at {model.threshold:g})"


def concerns(model: "Model") -> list[str]:
    """A line for each kind of finding, gravest first."""
    skills = defaultdict(list)
    for skill, finding in model.findings():
        skills[finding.code].append(skill)
    return [
        f"{severity}: {description}: {counted(len(skills[code]), 'skill')} ({listed(skills[code], 3)})"
        for code, (severity, description) in CODES.items()
        if code in skills
    ]


def _cells(model: "Model") -> list[list[str]]:
    def cell(value: object) -> str:
        text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else printable(str(value))
        return text if len(text) <= 32 else text[:29] + "..."

    rows = zip(*(model.columns[name][:_MOST_ROWS] for name in _SHOWN), strict=True)
    return [list(_SHOWN), *([cell(value) for value in row] for row in rows)]


def _footer(model: "Model") -> list[str]:
    hidden = len(model.columns["skill"]) - _MOST_ROWS
    return [f"... and {hidden:,} more: see .params()"] * (hidden > 0) + concerns(model)


def as_text(model: "Model") -> str:
    cells = _cells(model)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([headline(model), *rows, *_footer(model)])


def as_html(model: "Model") -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    header, *rows = _cells(model)
    table = (
        f"<table><thead>{row(header, 'th')}</thead><tbody>{''.join(row(cells, 'td') for cells in rows)}</tbody></table>"
    )
    footer = "".join(f"<div>{escape(line)}</div>" for line in _footer(model))
    return f"<div><strong>{escape(headline(model))}</strong>{table}{footer}</div>"
