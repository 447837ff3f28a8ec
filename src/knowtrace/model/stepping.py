"""One step of one student, for any kind of model. The tracer and the service both keep their states by it."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from knowtrace.core import levels
from knowtrace.core.belief import chance_right, update
from knowtrace.core.checks import class_text
from knowtrace.core.errors import KnowtraceError, listed
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT
from knowtrace.model.effects import NO_FACTORS, PAIR_JOINER, Effects

if TYPE_CHECKING:
    from knowtrace.model.model import Model

State: TypeAlias = dict[str, Sequence[Any]]
"""One student: skill -> standing, and WEIGHTS -> the weights of the ability levels. Values are replaced, never changed.

A plain standing is (known, unknown, parked, rights, answers). A richer one has, in the second and third place, the
beliefs at each level and the latest value of each column that a class looks back on.
"""

WEIGHTS = ""
KNOWN, RIGHTS, ANSWERS = 0, 3, 4


class SkillMastery(NamedTuple):
    skill: str
    answers: int
    known: float
    mastered: bool


def first_standing(prior: float) -> tuple[float, float, int, int, int]:
    return prior, 1.0 - prior, 0, 0, 0


def skill_mastery(skill: str, standing: Sequence[Any], threshold: float) -> SkillMastery:
    known = standing[KNOWN]
    return SkillMastery(skill, standing[ANSWERS], known, known >= threshold and standing[RIGHTS] > 0)


def mastery_of(state: State, threshold: float) -> list[SkillMastery]:
    return [skill_mastery(skill, state[skill], threshold) for skill in sorted(state) if skill != WEIGHTS]


class Stepper:
    def __init__(self, model: "Model") -> None:
        self.parameters, self._pooled, self._effects = model.parameters(), model.pooled, model.effects
        self._odds: dict[str, list[float]] = {}
        self.columns = [column for column in (model.effects.columns if model.effects else ()) if column not in _IDS]
        """What a step's context must name. An item alone may be left out."""

    def check_context(self, context: Mapping[str, Any]) -> None:
        if absent := [column for column in self.columns if column != "item" and column not in context]:
            raise KnowtraceError(
                f"This model's parameters vary with {listed(absent)}, so context must name that, if only as null."
            )

    def step(
        self, state: State, student: str, skills: Sequence[str], outcome: int, context: Mapping[str, str | None]
    ) -> tuple[float, float]:
        """Bring `state` up to date, and give p_correct and the last skill's known_before."""
        if self._effects:
            return self._richer_step(self._effects, state, skills, outcome, {**context, "student": class_text(student)})
        total = before = 0.0
        for skill in skills:
            prior, learn, forget, guess, slip = self.parameters.get(skill, self._pooled)
            before, unknown, parked, rights, answers = state.get(skill) or first_standing(prior)
            belief = update(before, unknown, parked, outcome, learn, forget, guess, slip)
            state[skill] = (*belief, rights + (outcome == RIGHT), answers + (outcome != NO_EVIDENCE))
            total += chance_right(before, guess, slip)
        return total / len(skills), before

    def _richer_step(
        self, effects: Effects, state: State, skills: Sequence[str], outcome: int, context: dict[str, str | None]
    ) -> tuple[float, float]:
        weights, total, before, standings = list(state.get(WEIGHTS, effects.population)), 0.0, 0.0, {}
        chances, context["correct"] = [0.0] * len(weights), str(outcome)
        for skill in skills:
            _, beliefs, earlier, rights, answers = state.get(skill) or (0.0, [0.0] * 3 * len(weights), {}, 0, 0)
            beliefs, context["skill"] = list(beliefs), class_text(skill)
            p_correct, before = levels.observe(
                beliefs, skill not in state, outcome, self._odds_of(effects, skill),
                _factors(effects, skill, context, earlier), effects.limits_of(skill), effects.ceiling, weights, chances,
            )  # fmt: skip
            total += p_correct
            latest = {column: context.get(column) for column in effects.remembered}
            standings[skill] = beliefs, latest, rights + (outcome == RIGHT), answers + (outcome != NO_EVIDENCE)
        levels.reweigh(weights, chances, len(skills), outcome, effects.population, effects.drift)
        state.update({skill: (levels.known_overall(rest[0], weights), *rest) for skill, rest in standings.items()})
        state[WEIGHTS] = weights
        return total / len(skills), before

    def _odds_of(self, effects: Effects, skill: str) -> list[float]:
        key = skill if skill in self.parameters else WEIGHTS
        if key not in self._odds:
            self._odds[key] = effects.odds(key, self.parameters.get(key, self._pooled))
        return self._odds[key]

    def is_sound(self, state: Any) -> bool:
        """Whether something read from a file is a state of this kind of model."""

        def probabilities(values: Any, count: int) -> bool:
            return len(values) == count and all(0 <= value <= 1 for value in values)

        def belief(values: Any) -> bool:
            return probabilities(values[:2], 2) and values[2] == int(values[2]) >= 0

        def standing(own: Any) -> bool:
            if not (len(own) == 5 and type(own[RIGHTS]) is type(own[ANSWERS]) is int and 0 <= own[KNOWN] <= 1):
                return False
            if not size:
                return belief(own)
            texts = all(isinstance(value, str | None) for value in own[2].values())
            return texts and len(own[1]) == 3 * size and all(belief(own[1][3 * i :]) for i in range(size))

        size = len(self._effects.levels) if self._effects else 0
        try:
            return all(probabilities(own, size) if key == WEIGHTS else standing(own) for key, own in state.items())
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
            return False


_IDS = ("student", "skill")


def _factors(
    effects: Effects, skill: str, context: Mapping[str, str | None], earlier: Mapping[str, str | None]
) -> Sequence[float]:
    found = [NO_FACTORS]
    for term in effects.terms:
        kind, column = term.context
        name, previous = context.get(column), earlier.get(column)
        if kind in ("previous", "pair"):
            name = previous if kind == "previous" else name and previous and previous + PAIR_JOINER + name
        found.append(term.factors.get((skill, name), NO_FACTORS))  # type: ignore[arg-type]
    return found[-1] if len(found) <= 2 else [*map(math.prod, zip(*found, strict=True))]
