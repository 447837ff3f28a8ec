"""The stored answers out to a log, and a log into the store."""

import hashlib
import json
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import sqlalchemy as sa

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.progress import advance_progress, begin_stage
from knowtrace.core.reading import ANSWER_ID
from knowtrace.logs.log import Log
from knowtrace.server import answers as limits
from knowtrace.server.answers import JOINER, Answer, context_json
from knowtrace.server.database import Database, answers
from knowtrace.server.store import mark_for_replay, stored_answers

_EXPORTED = {"student": str, "skill": str, "correct": int, "item": str, "order": float, "step": int, ANSWER_ID: str}
_AT_ONCE = 50_000
_WIDEN = answers.update().where(answers.c.id == sa.bindparam("own")).values(context=sa.bindparam("more"), model=None)


def exported(database: Database) -> pl.DataFrame:
    """A row for each skill of each answer, in the order of arrival, which settles equal times."""
    names = "student", "skills", "correct", "item", "time", "arrival", "id", "context"
    query, kinds = sa.select(*(answers.c[name] for name in names)).order_by(answers.c.arrival), _EXPORTED | {"": str}
    with database.reading() as connection:
        found = connection.execution_options(yield_per=_AT_ONCE).execute(query).partitions()
        parts = [pl.DataFrame(list(map(tuple, rows)), kinds, orient="row") for rows in found]
    table = (
        pl.concat([pl.DataFrame(schema=kinds), *parts]).with_columns(pl.col("skill").str.split(JOINER)).explode("skill")
    )
    stored = table.drop_in_place("")
    contexts = {text: json.loads(text) for text in stored.drop_nulls().unique()}
    for name in sorted({name for context in contexts.values() for name in context}):
        values = {text: context[name] for text, context in contexts.items() if name in context}
        column = stored.replace_strict(values, default=None, return_dtype=pl.String)
        table = table.with_columns(column.alias(name))
    return table if table["item"].count() else table.drop("item")


def import_log(database: Database, log: Log, context: Sequence[str]) -> tuple[int, int]:
    """Store a log's answers, all or none, and count the new ones and those that were there already."""
    table, new = _as_answers(log, context), 0
    begin_stage("Importing", table.height)
    with database.writing() as connection:
        students = set()
        for part in table.iter_slices(_AT_ONCE):
            known = {
                id: own.answer._replace(sent_time=own.time)
                for id, own in stored_answers(connection, part["id"]).items()
            }
            rows, widened = [], []
            for row, answer in _answers(part):
                if (stored := known.setdefault(answer.id, answer)) is answer:
                    rows.append((*answer, answer.sent_time, None, None))
                elif (merged := _with_more_context(stored, answer)) is None:
                    raise KnowtraceError(
                        f"{log.source.name}: the answer in {log.source.place(row)} is stored already, with other "
                        "content or context. Nothing was imported."
                    )
                elif merged.context == stored.context:
                    continue
                else:
                    widened.append({"own": answer.id, "more": merged.context})
                students.add(answer.student)
            database.add_answers(connection, rows)
            if widened:
                connection.execute(_WIDEN, widened)
            new += len(rows)
            advance_progress(part.height)
        mark_for_replay(database, connection, students)
    return new, table.height - new


def _with_more_context(stored: Answer, again: Answer) -> Answer | None:
    """A log that is imported again may bring more columns. None if it contradicts what is stored."""
    old, new = (json.loads(answer.context or "{}") for answer in (stored, again))
    merged = stored._replace(context=context_json(new | old))
    return merged if again._replace(context=context_json(old | new)).repeats(merged) else None


def _answers(part: pl.DataFrame) -> Iterator[tuple[int, Answer]]:
    for row, id, student, skills, correct, item, at, context in part.iter_rows():
        yield row, Answer(id, student, skills, correct, item, context and context_json(context), at)


def _as_answers(log: Log, context: Sequence[str]) -> pl.DataFrame:
    """A row for each step: row, id, student, skills, correct, item, time and context."""
    source, exported_here = log.source, ANSWER_ID in log.source.columns
    if exported_here:
        context = [name for name in source.columns if name not in _EXPORTED]
    if taken := [name for name in context if name in limits.RESERVED]:
        raise KnowtraceError(f"--context cannot name {quoted(taken[0])}, which is one of an answer's own fields.")
    order = pl.zeros(len(log), eager=True) if log.order is None else log.order
    seconds = order.cast(pl.Datetime("us")).dt.epoch("us") / 1e6 if order.dtype in (pl.Date, pl.Datetime) else order
    table = log.answers.select("row", "student", "skill", "correct").with_columns(
        item=log.items.texts() if log.items else pl.lit(None, pl.String),
        time=seconds.to_physical().cast(pl.Float64),
        id=log.ids(ANSWER_ID, "id").texts() if exported_here else pl.lit(None, pl.String),
        leader=np.arange(len(log)) if log.leaders is None else log.leaders,
    )
    texts = pl.DataFrame({name: log.ids(name, "--context").texts() for name in context})
    longest = {"student": limits.LONGEST_ID, "id": limits.LONGEST_ID, "skill": limits.LONGEST_SKILL}
    for column in (*table["student", "skill", "item", "id"], *texts):
        most = longest.get(column.name, limits.LONGEST_TEXT)
        sizes = column.str.len_bytes() if column.name == "skill" else column.str.len_chars()
        faults = {
            f"is longer than the service's limit of {most:,}": sizes > most,
            "has a control character, which the service does not store": ~column.str.contains(limits.NO_CONTROLS),
        }
        if column.name in (*context, "item") and log.leaders is not None:
            faults["differs within a step, where the service keeps one value"] = column.ne_missing(
                column.gather(log.leaders)
            )
        for fault, found in faults.items():
            if len(bad := found.arg_true()):
                raise KnowtraceError(
                    f"{source.name}: the {quoted(column.name)} in {source.place(table['row'][bad[0]])} {fault}."
                )
    if (table["time"].abs() > limits.LATEST_TIME).any():
        raise KnowtraceError(
            f"{source.name}: the service reads numbers in column {quoted(log.summary.columns['order'])} as seconds "
            "since 1970, and these are too large for that. If they are milliseconds, divide them by 1,000."
        )
    table = table.with_columns(context=texts.to_struct() if context else None)
    skills = table.group_by("leader").agg(pl.col("skill").str.join(JOINER)).sort("leader")
    steps = table[skills["leader"]].with_columns(skills=skills["skill"])
    # The same log gets the same ids, so importing it again adds nothing.
    content = steps.select("student", "skills", "correct", "item", "time").write_csv()
    made = f"import-{hashlib.sha256(content.encode()).hexdigest()[:20]}-" + pl.int_range(pl.len()).cast(pl.String)
    return steps.select("row", pl.coalesce("id", made), "student", "skills", "correct", "item", "time", "context")
