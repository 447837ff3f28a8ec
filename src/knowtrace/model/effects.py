"""What a richer model adds to each skill's five parameters: classes, and ability. Standard library only."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from knowtrace.core.levels import FACTORS, RESTART
from knowtrace.core.parameters import NAMES, Parameters

FIRST_ANSWER = "first:correct"
PAIR_JOINER = " -> "
NO_FACTORS = (1.0,) * FACTORS


class Context(NamedTuple):
    """A value of `by`, taken apart."""

    kind: str
    """"own" for a plain column, "previous", "pair" or "first"."""
    column: str

    @classmethod
    def of(cls, by: str) -> "Context":
        kind, _, column = by.partition(":")
        return cls(kind, column) if kind in ("previous", "pair", "first") and column else cls("own", by)


@dataclass(frozen=True)
class Term:
    """The classes of one column. Each belongs to one skill. The lists have one entry for each class."""

    by: str
    skills: Sequence[str]
    classes: Sequence[str]
    answers: Sequence[int]
    offsets: Mapping[str, Sequence[float]]
    """Parameter -> what each class adds to its skill's log-odds."""

    @cached_property
    def context(self) -> Context:
        return Context.of(self.by)

    @property
    def lists(self) -> tuple[Sequence[Any], ...]:
        return self.skills, self.classes, self.answers

    @cached_property
    def factors(self) -> dict[tuple[str, str], list[float]]:
        rows = [list(NO_FACTORS) for _ in self.classes]
        for name, offsets in self.offsets.items():
            for row, value in zip(rows, offsets, strict=True):
                row[slot_of(self.by, name)] = math.exp(value)
        return dict(zip(zip(self.skills, self.classes, strict=True), rows, strict=True))


def slot_of(by: str, parameter: str) -> int:
    """Where a parameter's factor stands."""
    return RESTART if by == FIRST_ANSWER else NAMES.index(parameter)


@dataclass(frozen=True)
class Effects:
    terms: Sequence[Term]
    levels: Sequence[float]
    """The abilities that a student can have, in standard deviations; only 0 in a model without ability."""
    population: Sequence[float]
    """The share of students at each level."""
    drift: float
    loadings: Sequence[float]
    """What one standard deviation of ability adds to each parameter's log-odds."""
    skill_loadings: Mapping[str, Sequence[float]]
    limits: Sequence[float]
    """Five lows and five highs, from bounds, fixed values and constraints."""
    skill_limits: Mapping[str, Sequence[float]]
    ceiling: float

    @property
    def has_ability(self) -> bool:
        return len(self.levels) > 1

    @property
    def columns(self) -> list[str]:
        """The log's columns that classes are read from."""
        return list(dict.fromkeys(term.context.column for term in self.terms if term.context.column != "correct"))

    @cached_property
    def remembered(self) -> list[str]:
        """The columns whose previous value some class depends on."""
        return sorted({term.context.column for term in self.terms if term.context.kind in ("previous", "pair")})

    def odds(self, skill: str, parameters: Parameters, levels: Sequence[float] | None = None) -> list[float]:
        """As `core.levels` takes them."""
        pairs = list(zip(parameters, self.skill_loadings.get(skill, self.loadings), strict=True))
        return [p / max(1.0 - p, 1e-17) * math.exp(loading * z) for z in levels or self.levels for p, loading in pairs]

    def limits_of(self, skill: str) -> Sequence[float]:
        return self.skill_limits.get(skill, self.limits)

    def with_skills_of(self, other: "Effects", skills: Collection[str]) -> "Effects":
        """With the `other` model's classes and loadings for some more skills, as far as both vary alike."""
        terms, theirs = [], {term.by: term for term in other.terms}
        for term in self.terms:
            old = theirs.get(term.by, term)
            rows = [row for row, skill in enumerate(old.skills) if skill in skills]
            pairs = zip(term.lists, old.lists, strict=True)
            owners, classes, answers = ([*own, *(more[row] for row in rows)] for own, more in pairs)
            offsets = {
                name: [*own, *(old.offsets[name][row] if name in old.offsets else 0.0 for row in rows)]
                for name, own in term.offsets.items()
            }
            terms.append(Term(term.by, owners, classes, answers, offsets))
        kept = {skill: row for skill, row in other.skill_loadings.items() if skill in skills and self.has_ability}
        return replace(self, terms=terms, skill_loadings={**self.skill_loadings, **kept})

    def describe(self) -> list[str]:
        return [f"{' and '.join(term.offsets)} by {term.by}" for term in self.terms] + ["ability"] * self.has_ability

    def document(self) -> dict[str, Any]:
        terms = [{name: getattr(term, name) for name in Term.__annotations__} for term in self.terms]
        return {name: getattr(self, name) for name in Effects.__annotations__} | {"terms": terms}


PLAIN = Effects([], [0.0], [1.0], 0.0, [0.0] * 5, {}, [0.0] * 5 + [1.0] * 5, {}, 0.0)
"""The effects that change nothing."""


def effects_from(document: Any) -> Effects | None:
    """The effects in a model file, or None if they are malformed."""

    def numbers(values: Any, count: int, low: float, high: float) -> bool:
        return len(values) == count and all(type(value) in (int, float) and low <= value <= high for value in values)

    def sound(term: Term) -> bool:
        size = len(term.classes)
        return (
            all(isinstance(text, str) for text in (term.by, *term.skills, *term.classes))
            and len(set(zip(term.skills, term.classes, strict=True))) == size
            and numbers(term.answers, size, 0, 2**62)
            and all(name in NAMES and numbers(values, size, -30, 30) for name, values in term.offsets.items())
        )

    try:
        found = Effects(**{**document, "terms": [Term(**term) for term in document["terms"]]})
        intact = (
            len(found.terms) <= FACTORS
            and all(map(sound, found.terms))
            and numbers(found.levels, min(len(found.population), 64), -5, 5)
            and numbers(found.population, len(found.levels), 1e-30, 1)
            and math.isclose(sum(found.population), 1.0)
            and numbers([found.drift, found.ceiling], 2, 0, 1 - 1e-9)
            and all(numbers(row, 5, -30, 30) for row in (found.loadings, *found.skill_loadings.values()))
            and all(numbers(row, 10, 0, 1) for row in (found.limits, *found.skill_limits.values()))
        )
    except (TypeError, ValueError, KeyError, AttributeError):
        return None
    return found if intact else None
