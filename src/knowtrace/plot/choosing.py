"""Which skills a chart is about."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, listed, quoted
from knowtrace.core.parameters import NAMES
from knowtrace.model.model import Model, checked_model

MOST_SKILLS = 40
GIVEN = "given parameters"


def one_of(kind: str, name: Any, names: Collection[str], owner: str) -> str:
    """The id that `name` stands for. It may be left out where there is only one."""
    if name is None:
        if len(names) > 1:
            raise KnowtraceError(
                f"Say which {kind} to draw, by position: beside a log, {kind}= names a column. "
                f"{owner} has {listed(names, 3)}."
            )
        return next(iter(names))
    if (text := checks.id_text(name)) not in names:
        raise KnowtraceError(f"{owner} has no {kind} {quoted(text)}.{checks.suggestion(text, names)}")
    return text


def as_model(model: Model | Mapping[str, float]) -> Model:
    return Model.from_params([{"skill": GIVEN, **model}]) if isinstance(model, Mapping) else checked_model(model)


def one_skill(model: Model | Mapping[str, float], skill: Any) -> Model:
    """A plain model of that skill alone."""
    model = as_model(model)
    row = model.params().filter(skill=one_of("skill", skill, model.skills, "The model"))
    return Model.from_params(row.select("skill", *NAMES), model.threshold)


def some_skills(table: pl.DataFrame, skills: Iterable[Any] | str | None, owner: str) -> tuple[pl.DataFrame, str]:
    """The rows of the named skills, or else of as many as fit on a page, with a note if that leaves some out."""
    if skills is not None:
        names, given = set(table["skill"]), [skills] if isinstance(skills, str | int) else skills
        if not (wanted := [one_of("skill", skill, names, owner) for skill in given]):
            raise KnowtraceError("skills is empty. Name at least one, or leave it out.")
        return table.filter(pl.col("skill").is_in(wanted)), ""
    if table.height <= MOST_SKILLS:
        return table, ""
    which = "most practised" if table["answers"].count() else "first"
    busiest = table.sort("answers", descending=True, nulls_last=True, maintain_order=True).head(MOST_SKILLS)
    return busiest, f" The {MOST_SKILLS} {which} of {table.height:,} skills."
