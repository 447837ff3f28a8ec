"""An answer as the service keeps it, and the limits on one."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from knowtrace.core.checks import class_text
from knowtrace.core.reading import ANSWER_ID, ROLES

LONGEST_ID, LONGEST_SKILL, LONGEST_TEXT, MOST_SKILLS, MOST_CONTEXT = 256, 1600, 2000, 64, 16
"""In characters; but a skill in bytes, since PostgreSQL's index takes only 2,700 for a student and a skill."""

RESERVED = (*ROLES, ANSWER_ID)
"""An export's own columns, which a context cannot have."""

LATEST_TIME = 1e11
"""Seconds since 1970. A time in milliseconds lies past this, and so is refused rather than misplaced."""

NO_CONTROLS = r"^[^\x00-\x08\x0b\x0c\x0e-\x1f]*$"
"""Tabs and line breaks aside. That leaves JOINER free, and PostgreSQL cannot store a zero byte."""

JOINER = "\x1f"


class Answer(NamedTuple):
    id: str
    student: str
    skills: str
    """Joined by JOINER."""
    correct: int
    item: str | None
    context: str | None
    """JSON, with sorted keys."""
    sent_time: float | None

    def texts(self) -> dict[str, str | None]:
        """What a richer model's parameters can vary with."""
        return class_texts({**json.loads(self.context), "item": self.item} if self.context else {"item": self.item})

    def filled_context(self) -> dict[str, str]:
        return {column: value for column, value in json.loads(self.context or "{}").items() if value}

    def repeats(self, stored: "Answer") -> bool:
        """Whether it is that answer again. Its time may be left out, as an import gives every answer one."""
        if self[:5] != stored[:5] or self.sent_time not in (None, stored.sent_time):
            return False
        return self.context == stored.context or self.filled_context() == stored.filled_context()


class Stored(NamedTuple):
    answer: Answer
    time: float
    p_correct: float | None
    model: str | None
    """The model that gave `p_correct`."""


def class_texts(values: Mapping[str, str | None]) -> dict[str, str | None]:
    return {column: class_text(value) for column, value in values.items()}


def context_json(context: Mapping[str, str | None]) -> str | None:
    """A blank stays, as null: it differs from a column that was never sent."""
    return json.dumps({column: value or None for column, value in context.items()}, sort_keys=True) if context else None
