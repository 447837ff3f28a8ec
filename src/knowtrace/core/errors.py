"""The errors that knowtrace raises, and helpers for wording it."""

import re
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class KnowtraceError(ValueError):
    """Input that knowtrace refuses. The message names the place, the value and the way out."""


class NotAModelError(KnowtraceError):
    """A file that is something else altogether, rather than a damaged model."""


class NoAnswersError(KnowtraceError):
    """A log none of whose rows can be used."""


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(value: object) -> str:
    text = printable(str(value))
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def listed(values: Iterable[object], most: int = 5) -> str:
    """`"a", "b" and 3 more`."""
    everything = list(values)
    shown = [quoted(value) for value in everything[:most]]
    if len(everything) > most:
        shown.append(f"{len(everything) - most:,} more")
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def counted(count: int, noun: str) -> str:
    """`1 skill`, `1,200 skills`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
