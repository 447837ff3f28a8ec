"""An answer as the service keeps it, and the limits on one."""

import json
from typing import NamedTuple

LONGEST_ID, LONGEST_SKILL, LONGEST_TEXT, MOST_SKILLS, MOST_CONTEXT = 256, 400, 2000, 64, 16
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
        return {**json.loads(self.context), "item": self.item} if self.context else {"item": self.item}


def context_json(context: dict[str, str | None]) -> str | None:
    filled = {column: value for column, value in context.items() if value}
    return json.dumps(filled, sort_keys=True) if filled else None
