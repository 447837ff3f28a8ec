"""The options that say how to read a log. Every function that takes data takes them, and a model keeps them."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

ROLES = ("student", "skill", "correct", "item", "order", "step")


ANSWER_ID = "knowtrace_id"
"""The column that marks an export of the service, whose columns have the roles' own names."""


class ReadOptions(TypedDict, total=False):
    student: str | None
    skill: str | None
    correct: str | None
    item: str | Literal[False] | None
    order: str | Literal[False] | None
    step: str | Literal[False] | None
    pass_mark: float | None
    outcomes: Mapping[Any, int] | None
    day_first: bool | None
    attempts: Literal["all", "first"] | None
    skill_separator: str | None
    scaffolding: bool | None
    encoding: str | None
    separator: str | None
    sheet: str | None
