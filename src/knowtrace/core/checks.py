"""Checks of option values, with messages that name the option."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real

from knowtrace.core.errors import KnowtraceError, listed, printable, quoted


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high and math.isfinite(value):
        return float(value)
    span = f" from {low:g} to {high:g}" if high < math.inf else f" of {low:g} or more" if low > -math.inf else ""
    raise KnowtraceError(f"{name} must be a number{span}, not {printable(repr(value))[:80]}.")


def whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise KnowtraceError(f"{name} must be a whole number from {low:,} to {high:,}, not {printable(repr(value))[:80]}.")


def seed(value: object) -> int:
    return whole("seed", value, 0, 2**63 - 1)


def text(name: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise KnowtraceError(f"{name} must be some text, not {printable(repr(value))[:80]}.")
    return value


def flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise KnowtraceError(f"{name} must be True or False, not {printable(repr(value))[:80]}.")
    return bool(value)


def threshold(value: object) -> float:
    checked = number("threshold", value, 0.0, 1.0)
    if not 0.01 < checked < 1.0:
        raise KnowtraceError(f"threshold must lie above 0.01 and below 1, not at {checked:g}.")
    return checked


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise KnowtraceError(f"{name} cannot be {quoted(value)}. The choices are {listed(choices, 20)}.")


def known_options(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise KnowtraceError(f"There is no option {quoted(name)}.{suggestion(name, known)}")


def suggestion(name: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name), known, 1)
    return f" Did you mean {quoted(close[0])}?" if close else ""


def id_text(value: object) -> str:
    """An id as a log would hold it."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text.replace("\N{NO-BREAK SPACE}", " ").strip()
