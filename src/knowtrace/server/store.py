"""Answers into the database, and the states that follow from them.

The table of states has a row for each student and skill, so an answer touches only what it changes. A student's
*head* row holds the model that their states were derived under, the time of their latest answer, and their
ability weights. A student whose head names another model, or none, is replayed before anything is read or added.
"""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from knowtrace.core.errors import KnowtraceError
from knowtrace.model.model import Model
from knowtrace.model.stepping import WEIGHTS, SkillMastery, State, Stepper, mastery_of, skill_mastery
from knowtrace.server.answers import JOINER, Answer, Stored
from knowtrace.server.database import Database, answers, states

Value = TypeVar("Value")
Reply = dict[str, Any]

_CONTENT = [answers.c[name] for name in Answer._fields]
_STORED = sa.select(*_CONTENT, answers.c.time, answers.c.p_correct, answers.c.model).where(
    answers.c.id.in_(sa.bindparam("keys"))
)
_STATES = sa.select(states).where(states.c.key.in_(sa.bindparam("keys")))
_ONE_STUDENT = (states.c.key >= sa.bindparam("low")) & (states.c.key < sa.bindparam("high"))
_STATES_OF = sa.select(states).where(_ONE_STUDENT)
_HISTORY = (
    sa.select(*_CONTENT, answers.c.time)
    .where(answers.c.student.in_(sa.bindparam("keys")))
    .order_by(answers.c.student, answers.c.time, answers.c.arrival)
)
_STUDENTS_AT_ONCE = 200


class ConflictError(KnowtraceError):
    """An id that is stored with other content."""


@dataclass(slots=True)
class _Student:
    state: State = field(default_factory=dict)
    latest: float = -float("inf")
    current: bool = True
    """Whether `state` follows from all of their stored answers, under this model."""


def chunks(values: Iterable[Value], size: int = 10_000) -> Iterator[list[Value]]:
    remaining = iter(values)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


def _rows(connection: sa.Connection, statement: Any, keys: Iterable[str]) -> Iterator[Any]:
    for some in chunks(keys):
        yield from connection.execute(statement, {"keys": some}).all()


def stored_answers(connection: sa.Connection, ids: Iterable[str]) -> dict[str, Stored]:
    return {row[0]: Stored(Answer._make(row[:-3]), *row[-3:]) for row in _rows(connection, _STORED, ids)}


def mark_for_replay(database: Database, connection: sa.Connection, students: Collection[str]) -> None:
    if students:
        latest = sa.select(answers.c.student, sa.func.max(answers.c.time)).where(
            answers.c.student.in_(sa.bindparam("keys"))
        )
        heads = _rows(connection, latest.group_by(answers.c.student), students)
        database.put_states(connection, [(name + JOINER, json.dumps([None, at, None])) for name, at in heads])


def _claim(request: Sequence[Answer], claimed: dict[str, Answer]) -> ConflictError | None:
    """Add a request's new answers to `claimed`, unless one of its ids is taken by other content."""
    own: dict[str, Answer] = {}
    for position, answer in enumerate(request):
        first = claimed.get(answer.id) or own.setdefault(answer.id, answer)
        if first is not answer and not answer.repeats(first):
            which = f"The id of answer {position} (counting from 0)" if len(request) > 1 else "This id"
            return ConflictError(f"{which} was sent before with other content. Nothing was stored.")
    claimed.update(own)
    return None


def _span(student: str) -> dict[str, str]:
    return {"low": student + JOINER, "high": student + chr(ord(JOINER) + 1)}


class Store:
    def __init__(self, database: Database, model: Model, threshold: float) -> None:
        self.database, self.stepper, self.threshold = database, Stepper(model), threshold
        self._model, self._richer = model.fingerprint[:16], model.effects is not None

    def record(self, requests: Sequence[Sequence[Answer]]) -> list[list[Reply] | ConflictError]:
        """Store several requests in one transaction, each whole or not at all, and give each one's replies."""
        with self.database.writing() as connection:
            known = stored_answers(connection, {answer.id for request in requests for answer in request})
            claimed = {id: stored.answer for id, stored in known.items()}
            conflicts = [_claim(request, claimed) for request in requests]
            accepted = [
                a for request, conflict in zip(requests, conflicts, strict=True) if not conflict for a in request
            ]
            replies = iter(self._apply(connection, accepted, known))
        return [found or [next(replies) for _ in request] for request, found in zip(requests, conflicts, strict=True)]

    def _apply(self, connection: sa.Connection, accepted: list[Answer], known: dict[str, Stored]) -> list[Reply]:
        skills = [answer.skills.split(JOINER) for answer in accepted]
        keys = {f"{a.student}{JOINER}{skill}" for a, own in zip(accepted, skills, strict=True) for skill in (*own, "")}
        students, now, new = self._students(_rows(connection, _STATES, keys)), time.time(), []
        replies: list[Any] = []
        for answer, own in zip(accepted, skills, strict=True):
            student = students[answer.student]
            if (stored := known.get(answer.id)) is None:
                # Without a time of its own, an answer is the student's latest, whatever the workers' clocks say.
                at = max(now, student.latest) if answer.sent_time is None else answer.sent_time
                student.current, student.latest = student.current and at >= student.latest, max(at, student.latest)
                p_correct = self._step(student, answer, own) if student.current else None
                new.append(stored := Stored(answer, at, p_correct, self._model))
                known[answer.id] = stored
            student.current = student.current and stored.p_correct is not None and stored.model == self._model
            replies.append(self._reply(student, own, stored.p_correct) if student.current else None)

        behind = {name for name, student in students.items() if not student.current}
        rows = [(*answer, at, None if answer.student in behind else p, model) for answer, at, p, model in new]
        self.database.add_answers(connection, rows)
        if behind:
            chances: dict[str, float | None] = dict.fromkeys(answer.id for answer in accepted)
            students |= self._replayed(connection, behind, chances)
            for i, answer in enumerate(accepted):
                if answer.student in behind:
                    replies[i] = self._reply(students[answer.student], skills[i], chances[answer.id])
        self._save(connection, {name: students[name] for name in behind.union(row.answer.student for row in new)})
        return replies

    def _step(self, student: _Student, answer: Answer, skills: list[str]) -> float:
        texts = answer.texts() if self._richer else {}
        return self.stepper.step(student.state, answer.student, skills, answer.correct, texts)[0]

    def _reply(self, student: _Student, skills: list[str], p_correct: float | None) -> Reply:
        rows = [skill_mastery(skill, student.state[skill], self.threshold) for skill in skills]
        return {"p_correct": p_correct, "skills": list(map(self.described, rows))}

    def described(self, row: SkillMastery) -> Reply:
        skill, count, known, mastered = row
        seen = skill in self.stepper.parameters
        return {"skill": skill, "answers": count, "known": known, "mastered": mastered, "seen": seen}

    def _students(self, rows: Iterable[Any]) -> defaultdict[str, _Student]:
        students: defaultdict[str, _Student] = defaultdict(_Student)
        for key, text in rows:
            (name, _, skill), value = key.partition(JOINER), from_json(text)
            student = students[name]
            if skill:
                student.state[skill] = value
            else:
                student.current, student.latest = value[0] == self._model, value[1]
                student.state.update({WEIGHTS: value[2]} if value[2] else {})
        return students

    def _save(self, connection: sa.Connection, students: dict[str, _Student]) -> None:
        rows = [
            (f"{name}{JOINER}{skill}", to_json(value).decode())
            for name, own in students.items()
            for skill, value in (own.state | {WEIGHTS: (self._model, own.latest, own.state.get(WEIGHTS))}).items()
        ]
        self.database.put_states(connection, rows)

    def _replayed(
        self, connection: sa.Connection, names: Iterable[str], chances: dict[str, float | None]
    ) -> defaultdict[str, _Student]:
        """These students' states from their stored answers. The ids in `chances` get their p_correct."""
        students: defaultdict[str, _Student] = defaultdict(_Student)
        for *content, at in _rows(connection, _HISTORY, names):
            answer = Answer._make(content)
            student = students[answer.student]
            student.latest, p_correct = at, self._step(student, answer, answer.skills.split(JOINER))
            if answer.id in chances:
                chances[answer.id] = p_correct
        return students

    def replay_all(self) -> int:
        """Bring every student's states under this model, a few at a time, and count those who needed it."""
        heads = sa.select(states.c.key).where(
            states.c.key.endswith(JOINER), ~states.c.value.startswith(f'["{self._model}"')
        )
        with self.database.reading() as connection:
            behind = [key[:-1] for key in connection.scalars(heads)]
        for some in chunks(behind, _STUDENTS_AT_ONCE):
            with self.database.writing() as connection:
                self._save(connection, self._replayed(connection, some, {}))
        return len(behind)

    def answers_without(self, column: str) -> int:
        """How many stored answers have no such context, not even a blank."""
        # In JSON, only a key's closing quote is both unescaped and followed by a colon.
        has = sa.func.coalesce(answers.c.context, "").contains(json.dumps(column) + ":", autoescape=True)
        with self.database.reading() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(answers).where(~has)) or 0

    def state_of(self, name: str) -> State:
        with self.database.reading() as connection:
            student = self._students(connection.execute(_STATES_OF, _span(name)))[name]
        if not student.current:
            with self.database.writing() as connection:
                self._save(connection, replayed := self._replayed(connection, [name], {}))
            student = replayed[name]
        return student.state

    def mastery(self, name: str) -> list[Reply]:
        return list(map(self.described, mastery_of(self.state_of(name), self.threshold)))

    def erase(self, name: str) -> int:
        """Remove a student, and count the answers that went."""
        with self.database.writing() as connection:
            connection.execute(states.delete().where(_ONE_STUDENT), _span(name))
            count = connection.execute(answers.delete().where(answers.c.student == name)).rowcount
        self.database.scrub()
        return count
