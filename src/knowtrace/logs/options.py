"""The options of `read_log`, checked, and those that a model remembers."""

from collections.abc import Callable, Mapping
from typing import Any

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.reading import ANSWER_ID, ROLES, ReadOptions
from knowtrace.logs.outcomes import checked_mapping
from knowtrace.logs.roles import plain, undoubled
from knowtrace.logs.source import Source


def checked_read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, in a form that a model file can hold."""
    checks.known_options(options, ReadOptions.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    given |= {role: str(given[role]) for role in ROLES if given.get(role, False) is not False}
    if "pass_mark" in given and "outcomes" in given:
        raise KnowtraceError("pass_mark and outcomes both say what counts as right. Give one of them.")
    if given.get("attempts") == "first" and given.get("item") is False:
        raise KnowtraceError('attempts="first" needs items, so it contradicts item=False.')
    return given | {name: _CHECKS[name](name, value) for name, value in given.items() if name in _CHECKS}


def _checked_separator(name: str, value: object) -> str:
    separator = "\t" if value in ("tab", "\\t") else value
    if not isinstance(separator, str) or len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise KnowtraceError(f'separator must be one character, such as ";" or "tab", not {quoted(value)}.')
    return separator


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "pass_mark": checks.number,
    "outcomes": lambda name, value: checked_mapping(value),
    "attempts": lambda name, value: checks.choice(name, value, ("all", "first")),
    "separator": _checked_separator,
    **dict.fromkeys(["day_first", "scaffolding"], checks.flag),
    **dict.fromkeys(["skill_separator", "encoding", "sheet"], checks.text),
}


def recalled_options(remembered: Mapping[str, Any], given: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """Those of a model's options that still make sense for this source."""

    def has(column: str) -> bool:
        return any(plain(undoubled(own)) in (plain(column), plain(f"KC ({column})")) for own in source.columns)

    if ANSWER_ID in source.columns:  # The service has stored what the options made of the original.
        return {name: value for name, value in remembered.items() if name == "attempts" and "item" in source.columns}
    overruled = ("pass_mark", "outcomes") if "pass_mark" in given or "outcomes" in given else ()
    return {
        name: value
        for name, value in remembered.items()
        if name not in (*overruled, "encoding", "separator", "sheet")  # These were about one file.
        and (name not in ROLES or value is False or (has(value) and value not in given.values()))
    }
