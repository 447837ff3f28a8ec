"""Option values as they are typed, turned into what the library takes."""

import argparse
from collections.abc import Callable
from typing import Any


def outcomes(text: str) -> dict[str, int]:
    """`1=1,2=0`"""
    try:
        return {value: int(outcome) for value, _, outcome in (pair.rpartition("=") for pair in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected VALUE=OUTCOME pairs such as 1=1,2=0, not {text!r}") from None


def pair(text: str) -> list[float]:
    """`0:0.3` or `0,0.3`"""
    first, second = text.strip("()[] ").split(":" if ":" in text else ",")
    return [float(first), float(second)]


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def counts(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def count_or_range(text: str) -> int | list[int]:
    return [int(end) for end in text.replace(",", ":").split(":")] if ":" in text or "," in text else int(text)


def count_or_names(text: str) -> int | list[str]:
    return int(text) if text.isdecimal() else names(text)


def per_parameter(parse: Callable[[str], Any]) -> type[argparse.Action]:
    """An action that collects `slip=0.1` and `slip@fractions=0.1` into the mapping that `fit` takes."""

    class Collect(argparse.Action):
        def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option: str | None = None) -> None:
            target, _, value = text.rpartition("=")
            name, by_skill, skill = target.partition("@")
            try:
                parsed = parse(value)
            except ValueError:
                parsed = None
            if parsed is None or not name:
                raise argparse.ArgumentError(self, f"expected {self.metavar}, not {text!r}")
            settings = getattr(namespace, self.dest, None) or {}
            if name in settings and not (by_skill and isinstance(settings[name], dict) and skill not in settings[name]):
                raise argparse.ArgumentError(self, f"{name!r} is set twice; set it for all skills, or once for each")
            settings[name] = {**settings.get(name, {}), skill: parsed} if by_skill else parsed
            setattr(namespace, self.dest, settings)

    return Collect


class Varying(argparse.Action):
    """Collects `guess=template`, or `guess,slip=template`, into the mapping that `fit` takes as `by`."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option: str | None = None) -> None:
        parameters, _, column = text.partition("=")
        settings = getattr(namespace, self.dest, None) or {}
        if not column:
            raise argparse.ArgumentError(self, f"expected {self.metavar}, not {text!r}")
        if twice := settings.keys() & names(parameters):
            raise argparse.ArgumentError(self, f"{min(twice)!r} is set twice; a parameter varies with one column")
        setattr(namespace, self.dest, settings | dict.fromkeys(names(parameters), column))
