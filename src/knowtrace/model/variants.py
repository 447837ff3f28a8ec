"""The plain parameters that a richer model uses for each class and ability level. Standard library only."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from knowtrace.core.errors import quoted
from knowtrace.core.findings import Finding, errors
from knowtrace.core.fixed_points import highest_belief
from knowtrace.core.levels import RESTART, allowed_prior, at_level
from knowtrace.core.parameters import PRIOR, WRONG, Parameters
from knowtrace.model.effects import NO_FACTORS, Effects

if TYPE_CHECKING:
    from knowtrace.model.model import Model


class Variant(NamedTuple):
    skill: str
    by: str | None
    """None for the skill's own values."""
    name: str | None
    answers: int | None
    ability: float
    parameters: Parameters


def varied(
    effects: Effects, skill: str, own: Parameters, levels: Sequence[float], factors: Sequence[float] = NO_FACTORS
) -> list[Parameters]:
    odds, limits, ceiling = effects.odds(skill, own, levels), effects.limits_of(skill), effects.ceiling
    return [
        Parameters(
            allowed_prior(odds[5 * level + PRIOR] * factors[PRIOR] * factors[RESTART], limits, ceiling),
            *at_level(odds, level, factors, limits, ceiling),
        )
        for level in range(len(levels))
    ]


def by_level(model: "Model") -> dict[str, list[Parameters]]:
    """Each skill's parameters at each ability level, on a typical item."""
    effects = model.effects
    return {k: varied(effects, k, p, effects.levels) if effects else [p] for k, p in model.parameters().items()}


def variants(model: "Model", effects: Effects, levels: Sequence[float]) -> Iterator[Variant]:
    """Each skill, and then each class with the other columns at its skill's values, at each of the `levels`."""
    parameters = model.parameters()
    cases = [(k, None, None, n, NO_FACTORS) for k, n in zip(model.skills, model.columns["answers"], strict=True)]
    for term in effects.terms:
        cases += [(k, term.by, name, n, term.factors[k, name]) for k, name, n in zip(*term.lists, strict=True)]  # type: ignore[misc]
    for skill, by, name, answers, factors in cases:
        found = varied(effects, skill, parameters.get(skill, model.pooled), levels, factors)
        yield from (Variant(skill, by, name, answers, z, p) for z, p in zip(levels, found, strict=True))


def variant_errors(model: "Model", effects: Effects, threshold: float) -> dict[str, dict[str, Finding]]:
    """Skill -> code -> the first class or level found with that error. The columns' worst classes are combined too."""
    found: dict[str, dict[str, Finding]] = defaultdict(dict)
    if 0.0 < effects.ceiling < threshold:  # Every row is held inside the valid region.
        return found

    def check(skill: str, classes: list[tuple[str, str]], z: float, p: Parameters) -> None:
        for code, message in errors(p, threshold):
            places = [f"{quoted(by)} at {quoted(name)}" for by, name in classes]
            places += [f"an ability of {z:+.1f}"] * effects.has_ability
            found[skill].setdefault(code, Finding(code, f"With {' and '.join(places)}: {message}"))

    worst: dict[tuple[str, float], dict[str, tuple[float, str]]] = defaultdict(dict)
    for skill, by, name, _, z, p in variants(model, effects, effects.levels):
        check(skill, [(by, name)] if by and name else [], z, p)
        if by and name and len(effects.terms) > 1:
            worst[skill, z][by] = max(worst[skill, z].get(by, (-1.0, "")), (highest_belief(p, WRONG), name))
    terms, parameters = {term.by: term for term in effects.terms}, model.parameters()
    for (skill, z), chosen in worst.items():
        classes = [(by, name) for by, (_, name) in chosen.items()]
        factors = [*map(math.prod, zip(*(terms[by].factors[skill, name] for by, name in classes), strict=True))]
        check(skill, classes, z, varied(effects, skill, parameters.get(skill, model.pooled), [z], factors)[0])
    return found
