"""Checks of option values, with messages that name the option."""

import difflib
import math
import re
import unicodedata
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
    return unicodedata.normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " ").strip())


def optional_id(value: object) -> str | None:
    """As `id_text`, but None for a blank: None, empty text, NaN, or pandas' NA and NaT."""
    try:
        return None if value is None or value != value else id_text(value) or None
    except TypeError:  # NA has no truth value.
        return None


RESPELLED = r"^(?:(?i:true|false)|-?[0-9]+\.0+|-?[0-9.]+e-0[0-9]|[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:]{8}(?:\.[0-9]+)?)$"
"""The texts that `class_text` changes."""

_is_respelled = re.compile(RESPELLED).match


def class_text(text: str | None) -> str | None:
    """One spelling for a class that Python, pandas and Polars each write in their own way."""
    if text is None or not _is_respelled(text):
        return text
    if text.isalpha():
        return "1" if text.casefold() == "true" else "0"
    plain = text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text
    return plain.replace("e-0", "e-").replace("T", " ").removesuffix(" 00:00:00")
