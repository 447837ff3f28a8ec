"""`Tracer`: mastery during practice, one answer at a time. It needs neither Polars nor Numba."""

import json
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack

from knowtrace.core import checks
from knowtrace.core.belief import chance_right, update
from knowtrace.core.errors import KnowtraceError, printable, quoted
from knowtrace.core.files import FilePath, file_errors, replacing
from knowtrace.core.parameters import NO_EVIDENCE
from knowtrace.core.reading import ReadOptions
from knowtrace.model.model import Model, checked_model
from knowtrace.model.stepping import (
    KNOWN,
    WEIGHTS,
    SkillMastery,
    State,
    Stepper,
    first_standing,
    mastery_of,
    skill_mastery,
)

FORMAT, VERSION = "knowtrace-state", 1

_OUTCOMES = {1: (1, 1, 1), 0: (0, 0, 1), -1: (-1, 0, 0)}
"""correct -> the outcome, and what it adds to the counts of right answers and of answers."""

_new = tuple.__new__  # Much quicker than calling a named tuple's class.


class Observation(NamedTuple):
    """For a step with several skills, the beliefs are None, and `mastered` says whether all of them are."""

    p_correct: float
    known_before: float | None
    known_after: float | None
    mastered: bool


class Tracer:
    """Every student's state under one model. Each answer takes constant time, and any thread may call."""

    def __init__(self, model: Model, threshold: float | None = None) -> None:
        self.model, self.threshold = checked_model(model), model.threshold_or(threshold)
        self._stepper, self._lock = Stepper(model), threading.Lock()
        self._plain = (
            {}
            if model.effects
            else {skill: (*p[1:], first_standing(p.prior)) for skill, p in self._stepper.parameters.items()}
        )
        self._students: dict[str, State] = {}

    def observe(
        self, student: Any, skill: Any, correct: Any, item: Any = None, context: Mapping[str, Any] | None = None
    ) -> Observation:
        """Take in one answer.

        Args:
            student: any id.
            skill: an id, or a list of them for a step with several skills.
            correct: True or 1, False or 0, or -1 for practice without evidence.
            item: the question, for a model with item effects.
            context: the value of each other column that the model's parameters vary with.
        """
        try:  # The usual case, a plain model and a student who has answered before, takes no detour.
            learn, forget, guess, slip, first = self._plain[skill]
            outcome, right, answered = _OUTCOMES[correct]
            with self._lock:
                state = self._students[student]
                before, unknown, parked, rights, answers = state.get(skill, first)
                known, unknown, parked = update(before, unknown, parked, outcome, learn, forget, guess, slip)
                state[skill] = known, unknown, parked, rights + right, answers + answered
        except (KeyError, TypeError):
            return self._observe(student, skill, correct, item, context)
        mastered = known >= self.threshold and rights + right > 0
        return _new(Observation, (chance_right(before, guess, slip), before, known, mastered))

    def _observe(self, student: Any, skill: Any, correct: Any, item: Any, context: Any) -> Observation:
        student, skills, context = _id("student", student), _skills(skill), self._context(item, context)
        try:
            outcome = _OUTCOMES[correct][0]
        except (KeyError, TypeError):
            raise KnowtraceError(f"correct must be 1, 0, -1, True or False, not {quoted(repr(correct))}.") from None
        with self._lock:
            state = self._students.setdefault(student, {})
            p_correct, before = self._stepper.step(state, student, skills, outcome, context)
            mastered = all(skill_mastery(own, state[own], self.threshold).mastered for own in skills)
            beliefs = (before, state[skills[0]][KNOWN]) if len(skills) == 1 else (None, None)
        return Observation(p_correct, beliefs[0], beliefs[1], mastered)

    def _context(self, item: Any, context: Mapping[str, Any] | None) -> dict[str, str | None]:
        if not isinstance(context, Mapping | None):
            raise KnowtraceError('context must map columns to values, such as {"template": "t7"}.')
        self._stepper.check_context(given := {"item": item, **(context or {})})
        return {column: checks.class_text(checks.optional_id(given[column])) for column in self._stepper.columns}

    def p_correct(self, student: Any, skill: Any, item: Any = None, context: Mapping[str, Any] | None = None) -> float:
        """The chance of a right answer on a candidate question. Nothing is changed."""
        student, skills, texts = _id("student", student), _skills(skill), self._context(item, context)
        with self._lock:
            state = self._students.get(student, {})
            copy = {key: state[key] for key in (*skills, WEIGHTS) if key in state}
        return self._stepper.step(copy, student, skills, NO_EVIDENCE, texts)[0]

    def mastery(self, student: Any) -> list[SkillMastery]:
        """(skill, answers, known, mastered) for each skill that the student has met."""
        return mastery_of(self.state_of(student), self.threshold)

    def needs_practice(self, student: Any, skills: Iterable[Any] | None = None) -> list[str]:
        """Those of the `skills`, by default the model's, that the student has not mastered, met or not."""
        mastered = {row.skill for row in self.mastery(student) if row.mastered}
        return [skill for skill in (self.model.skills if skills is None else _skills(skills)) if skill not in mastered]

    def ability(self, student: Any) -> float:
        """The student's expected ability, in standard deviations; 0 for a new student or a model without it."""
        weights = self.state_of(student).get(WEIGHTS, ())
        return (
            sum(w * z for w, z in zip(weights, self.model.effects.levels, strict=False)) if self.model.effects else 0.0
        )

    def erase(self, student: Any) -> None:
        with self._lock:
            self._students.pop(_id("student", student), None)

    def state_of(self, student: Any) -> State:
        with self._lock:
            return dict(self._students.get(_id("student", student), {}))

    def state(self) -> dict[str, Any]:
        """A snapshot of all students that `json` can write, and `restore` reads."""
        with self._lock:
            students = {student: dict(state) for student, state in self._students.items()}
        return {"format": FORMAT, "version": VERSION, "model": self.model.fingerprint, "students": students}

    def save(self, path: FilePath) -> None:
        content = json.dumps(self.state(), separators=(",", ":")).encode()
        with replacing(path) as file:
            file.write(content)

    @classmethod
    def restore(cls, model: Model, state: FilePath | Mapping[str, Any], threshold: float | None = None) -> Self:
        """A tracer from what `save` wrote or `state` gave. It must have been made with the same parameters."""
        tracer, source = cls(model, threshold), "The state" if isinstance(state, Mapping) else printable(str(state))
        try:
            with file_errors(source, "read"):
                saved = state if isinstance(state, Mapping) else json.loads(Path(state).expanduser().read_bytes())
                students = dict(saved["students"]) if saved["format"] == FORMAT else None
        except KnowtraceError:
            raise
        except (ValueError, TypeError, KeyError, RecursionError):
            students = None
        if students is None:
            raise KnowtraceError(f"{source} is not a tracer's state, or is cut short. Tracer.save writes one.")
        if saved.get("version") != VERSION:
            raise KnowtraceError(f"{source} has format version {quoted(saved.get('version'))}. Upgrade knowtrace.")
        check_same_model(saved.get("model"), model, source)
        if not all(map(tracer._stepper.is_sound, students.values())):
            raise KnowtraceError(f"{source} is damaged. Build it again with Tracer.from_log.")
        tracer._students = {student: dict(own) for student, own in students.items()}
        return tracer

    @classmethod
    def from_log(cls, model: Model, data: Any, threshold: float | None = None, **options: Unpack[ReadOptions]) -> Self:
        """A tracer that has seen every answer of a log."""
        from knowtrace.model.carrying import states_after
        from knowtrace.model.tracing import log_for, matched_parameters

        tracer = cls(model, threshold)
        matched_parameters(model, log := log_for(model, data, options))
        tracer._students = states_after(model, log)
        return tracer

    def __repr__(self) -> str:
        return f"Tracer of {len(self._students):,} students, mastery at {self.threshold:g}"


def check_same_model(fingerprint: object, model: Model, source: str) -> None:
    if fingerprint != model.fingerprint:
        raise KnowtraceError(
            f"{source} was made with other parameters than this model's. Build it again with Tracer.from_log."
        )


def _id(role: str, value: Any) -> str:
    if (text := checks.optional_id(value)) is None:
        raise KnowtraceError(f"The {role} is blank. It needs an id.")
    return text


def _skills(value: Any) -> list[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [_id("skill", value)]
    return list(dict.fromkeys(_id("skill", own) for own in value)) or [_id("skill", None)]
