"""The bodies of requests and replies."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictBool

from knowtrace.core.checks import id_text
from knowtrace.server.answers import (
    JOINER,
    LATEST_TIME,
    LONGEST_ID,
    LONGEST_SKILL,
    LONGEST_TEXT,
    MOST_CONTEXT,
    MOST_SKILLS,
    NO_CONTROLS,
    RESERVED,
    Answer,
    context_json,
)

MOST_ANSWERS = 5000


def _as_id(value: Any) -> Any:
    """Ids are text, read as a log's are: the number 7 is the id "7", and spaces around one do not count."""
    return id_text(value) if type(value) in (str, int) else value


def _as_class(value: Any) -> Any:
    return id_text(value) if type(value) in (str, int, float, bool) else value


def _few_bytes(skill: str) -> str:
    if len(skill.encode()) > LONGEST_SKILL:
        raise ValueError(f"a skill may have {LONGEST_SKILL:,} bytes")
    return skill


def _not_reserved(column: str) -> str:
    if column in RESERVED:
        raise ValueError(f"{', '.join(RESERVED)} cannot be part of a context")
    return column


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        moment = datetime.fromisoformat(value if value[4:5] == "-" else "")  # It would take mere digits for a date.
    except ValueError:
        raise ValueError("write a time as 2024-03-31T14:05:00Z, or as a number of seconds since 1970") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _not_milliseconds(seconds: float) -> float:
    if abs(seconds) > LATEST_TIME:
        raise ValueError("this lies thousands of years away; give seconds since 1970, not milliseconds")
    return seconds


Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID, pattern=NO_CONTROLS), BeforeValidator(_as_id)]
Skill = Annotated[
    str,
    Field(min_length=1, max_length=LONGEST_SKILL, pattern=NO_CONTROLS),
    AfterValidator(_few_bytes),
    BeforeValidator(_as_id),
]
Text = Annotated[str, Field(max_length=LONGEST_TEXT, pattern=NO_CONTROLS), BeforeValidator(_as_class)]
Time = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False),
    AfterValidator(_not_milliseconds),
    BeforeValidator(_seconds, json_schema_input_type=datetime | float),
]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    student: Id
    skills: list[Skill] = Field(min_length=1, max_length=MOST_SKILLS)
    item: Text | None = None
    context: dict[Annotated[Id, AfterValidator(_not_reserved)], Text | None] | None = Field(
        None, max_length=MOST_CONTEXT, description="Other columns that a model's parameters can vary with."
    )

    def distinct_skills(self) -> list[str]:
        return list(dict.fromkeys(self.skills))


class Sent(Question):
    id: Id = Field(description="Unique to this answer. Sending it again counts once.")
    correct: Literal[1, 0, -1] | StrictBool = Field(description="1 right, 0 wrong, -1 practice without evidence.")
    time: Time | None = Field(None, description="ISO 8601 (UTC unless stated), or seconds since 1970. Default: now.")

    def answer(self) -> Answer:
        skills, context = JOINER.join(self.distinct_skills()), context_json(self.context) if self.context else None
        return Answer(self.id, self.student, skills, int(self.correct), self.item or None, context, self.time)


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    answers: list[Sent] = Field(min_length=1, max_length=MOST_ANSWERS, fail_fast=True)


class SkillState(BaseModel):
    skill: str
    answers: int
    known: float
    mastered: bool
    seen: bool = Field(description="False for a skill that the model lacks, which gets the pooled parameters.")


class Mastery(BaseModel):
    skills: list[SkillState]


class Chance(BaseModel):
    p_correct: float


class Recorded(Chance, Mastery):
    pass


class RecordedBatch(BaseModel):
    answers: list[Recorded]


class Erased(BaseModel):
    answers: int


class Problem(BaseModel):
    detail: str
