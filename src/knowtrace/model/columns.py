"""The columns of a model's table of skills, and the checks that any such table passes."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from knowtrace.core import status
from knowtrace.core.errors import KnowtraceError, listed, quoted
from knowtrace.core.parameters import NAMES, Parameters

Columns: TypeAlias = Mapping[str, Sequence[Any]]

INTERVALS = [f"{name}_{end}" for name in NAMES for end in ("low", "high")]
COLUMNS: dict[str, type] = {
    "skill": str,
    **dict.fromkeys(NAMES, float),
    "students": int,
    "answers": int,
    "log_likelihood": float,
    "status": str,
    "undetermined": str,
    **dict.fromkeys(INTERVALS, float),
}
"""Name -> type. All but the skill and its parameters may be None."""


def checked_columns(columns: Columns, source: str) -> dict[str, list[Any]]:
    """Every column, filled with None where absent. All bad values are reported together."""
    skills = columns["skill"]
    if not skills:
        raise KnowtraceError(f"{source} holds no skills.")
    if not all(isinstance(skill, str) for skill in skills):
        raise KnowtraceError(f"{source}: every skill needs a name, as text.")
    if repeated := [skill for skill, count in Counter(skills).items() if count > 1]:
        raise KnowtraceError(f"{source} lists {listed(repeated)} more than once. Keep one row for each skill.")

    checked: dict[str, list[Any]] = {name: list(columns.get(name) or [None] * len(skills)) for name in COLUMNS}
    problems = [
        f"{name} of skill {quoted(skill)} is {'missing' if value is None else quoted(value)}"
        for name, kind in COLUMNS.items()
        for skill, value in zip(skills, checked[name], strict=True)
        if not (is_probability(value) if name in NAMES else value is None or _is_a(kind, value))
    ]
    if problems:
        more = f"; and {len(problems) - 5:,} more" if len(problems) > 5 else ""
        raise KnowtraceError(
            f"{source}: {'; '.join(problems[:5])}{more}. Each parameter must be a number from 0 to 1, and each "
            "count a whole number."
        )
    return checked | {name: [float(value) for value in checked[name]] for name in NAMES}


def is_probability(value: object) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1  # type: ignore[operator]


def _is_a(kind: type, value: Any) -> bool:
    if kind is str:
        return isinstance(value, str)
    return type(value) in (kind, int) and (-(2**63) if kind is float else 0) <= value < 2**63


def given_fields(columns: Columns, source: str) -> dict[str, Any]:
    """The arguments of `Model` for parameters that were not fitted here. Unseen skills get the medians."""
    checked = checked_columns(columns, source)
    checked["status"] = [value or status.GIVEN for value in checked["status"]]
    pooled = Parameters(*(statistics.median(checked[name]) for name in NAMES))
    return {"columns": checked, "pooled": pooled, "method": "given"}


def with_parameters(columns: Columns, new: Mapping[int, Parameters], ending: str) -> dict[str, list[Any]]:
    """The columns with some rows' parameters replaced, and without what was only true of the old ones."""
    changed = {name: list(values) for name, values in columns.items()}
    for row, parameters in new.items():
        values = {
            **dict.fromkeys(["log_likelihood", "undetermined", *INTERVALS]),
            **parameters._asdict(),
            "status": ending,
        }
        for name, value in values.items():
            changed[name][row] = value
    return changed
