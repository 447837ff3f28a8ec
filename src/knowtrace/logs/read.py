"""`read_log`: from a file or table to a `Log`, with an account of every row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, listed, quoted
from knowtrace.core.parameters import NO_EVIDENCE
from knowtrace.core.progress import begin_stage
from knowtrace.core.reading import ROLES, ReadOptions
from knowtrace.logs.files import open_source
from knowtrace.logs.ids import MISSING, encode
from knowtrace.logs.log import Log, Summary
from knowtrace.logs.order import ask_about_dates, read_order
from knowtrace.logs.outcomes import NO_OUTCOME, checked_mapping, read_outcomes
from knowtrace.logs.roles import find_roles, matching_columns, plain
from knowtrace.logs.tables import Source

MOST_ROWS = 2**31 - 1
_EPOCH_SECONDS = 10**8  # A "time" this large is a date, since no answer takes three years.


def read_log(data: Any, **options: Unpack[ReadOptions]) -> Log:
    """Read an answer log from a CSV, TSV or Parquet file, or from a pandas, Polars or Arrow table.

    Args:
        data: the path or table. It is never modified.
        student, skill, correct, item, order, step: the column for each role; usual names are recognised.
            `False` says that there is no item, order or step column.
        pass_mark: the lowest score that counts as right, for partial credit.
        outcomes: what each value of the `correct` column means, as in `{"1": 1, "2": 0}`.
        day_first: whether 01/02/2024 is the first of February; asked for only where it changes the order.
        attempts: "first" keeps only a student's first try at each item.
    """
    return as_log(data, options, items=True)


def as_log(
    data: Any, options: Mapping[str, Any], remembered: Mapping[str, Any] | None = None, items: bool = False
) -> Log:
    """`data` as a Log. A model's `remembered` options fill in for missing ones; `items` are read on request."""
    given = _checked(options)
    if isinstance(data, Log):
        if changed := [name for name, value in given.items() if data.options.get(name) != value]:
            raise KnowtraceError(f"This Log has been read already. Pass {listed(changed)} to read_log instead.")
        return data

    begin_stage("Reading")
    source = open_source(data)
    given = _recalled(_checked(remembered or {}), given, source) | given
    first_tries = given.get("attempts") == "first"
    roles = find_roles(source, given, first_tries)
    if "order" not in roles and "order" not in given:
        ask_about_dates(source, [column for column in source.columns if column not in roles.values()])

    coded = {role: roles[role] for role in roles if role != "order" and (role != "item" or items or first_tries)}
    columns = list(dict.fromkeys([*coded.values(), roles.get("order", roles["student"])]))
    table = source.read(columns, coded=[column for column in columns if column != roles.get("order")])
    if table.height > MOST_ROWS:
        raise KnowtraceError(f"{source.name} has {table.height:,} rows; the limit is {MOST_ROWS:,}.")
    ids = {role: encode(table.get_column(column), source.restore) for role, column in coded.items()}
    orders = read_order(table.get_column(roles["order"]), source, given.get("day_first")) if "order" in roles else []
    outcomes = read_outcomes(ids.pop("correct"), source, roles["correct"], given)
    summary = Summary(source.name, roles, table.height)
    del table

    everything = Log(
        summary, source, given, ids["student"], ids["skill"], outcomes, ids.get("item"), steps=ids.get("step")
    )
    log, *swapped = map(_without_blanks, [replace(everything, order=order) for order in orders] or [everything])
    if not len(log):
        raise KnowtraceError(f"{source.name} holds no answers. {log.summary}".replace("\n", " "))
    _check_order(log, swapped)
    if log.steps is not None:
        log = _without_repeats(log)
    return _first_tries(log) if first_tries else log


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, in a form that a model file can hold."""
    checks.known_options(options, ReadOptions.__annotations__)
    given = {name: value for name, value in options.items() if value is not None}
    given |= {role: str(given[role]) for role in ROLES if given.get(role, False) is not False}
    if "pass_mark" in given and "outcomes" in given:
        raise KnowtraceError("pass_mark and outcomes both say what counts as right. Give one of them.")
    if given.get("attempts") == "first" and given.get("item") is False:
        raise KnowtraceError('attempts="first" needs items, so it contradicts item=False.')
    for name, check in (
        ("pass_mark", lambda value: checks.number("pass_mark", value)),
        ("outcomes", checked_mapping),
        ("day_first", lambda value: checks.flag("day_first", value)),
        ("attempts", lambda value: checks.choice("attempts", value, ("all", "first"))),
    ):
        if name in given:
            given[name] = check(given[name])
    return given


def _recalled(remembered: Mapping[str, Any], given: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """Those of a model's options that still make sense for this source."""
    overruled = ("pass_mark", "outcomes") if "pass_mark" in given or "outcomes" in given else ()
    return {
        name: value
        for name, value in remembered.items()
        if name not in overruled
        and (name not in ROLES or value is False or (matching_columns(source, value) and value not in given.values()))
    }


def _without_blanks(log: Log) -> Log:
    if not log.students.complete:
        log = log.take(log.students.codes != MISSING, "without a student")
    if not log.skills.complete:
        log = log.take(log.skills.codes != MISSING, "without a skill")
    if log.outcomes.min(initial=0) == NO_OUTCOME:
        log = log.take(log.outcomes != NO_OUTCOME, "without an outcome")
    if log.order is not None and log.order.has_nulls():
        log = log.take(log.order.is_not_null().to_numpy(), "without an order")
    return log


def _check_order(log: Log, swapped: list[Log]) -> None:
    """Ask about an order that can be read in two ways, if the two differ."""
    if log.order is None:
        return
    place = f"{log.source.name}: column {quoted(log.summary.columns['order'])}"
    if swapped and not np.array_equal(log.sequences.rows, swapped[0].sequences.rows):
        raise KnowtraceError(
            f"{place} has dates whose day and month could be swapped, which changes the order of the answers. "
            "Say which comes first with --day-first or --month-first (in Python, day_first=True or False)."
        )
    if (
        "order" not in log.options
        and plain(log.summary.columns["order"]) == "time"
        and log.order.dtype.is_numeric()
        and (log.order < _EPOCH_SECONDS).any()
        and not np.array_equal(log.sequences.rows, replace(log, order=None).sequences.rows)
    ):
        raise KnowtraceError(
            f"{place} could say when each answer was given, or how long it took. To sort by it, name it with "
            "--order; to keep the rows' order, use --no-order (in Python, order=, order=False)."
        )


def _without_repeats(log: Log) -> Log:
    """Check that each step has one outcome, and keep each of its skills once."""
    assert log.leaders is not None and log.steps is not None
    if len(conflicts := np.flatnonzero(log.outcomes != log.outcomes[log.leaders])):
        entry = conflicts[0]
        places = " and ".join(log.source.place(row) for row in sorted(log.rows[[log.leaders[entry], entry]].tolist()))
        step = quoted(log.steps.names[int(log.steps.codes[entry])])
        raise KnowtraceError(
            f"{log.source.name}: {places} are one student's step {step}, "
            f"but their outcomes conflict. Rows that share a step are one answer with several skills. If column "
            f"{quoted(log.summary.columns['step'])} means something else, use --no-step (in Python, step=False)."
        )
    pairs = log.leaders * len(log.skills.names) + log.skills.codes
    return log.take(pl.Series(pairs).is_first_distinct().to_numpy(), "repeated within a step")


def _first_tries(log: Log) -> Log:
    """Keep each student's earliest answer to each item. Practice without evidence is not a try."""
    assert log.items is not None
    keys = log.keys
    tries = pl.DataFrame({
        "student": log.students.codes,
        "item": log.items.codes,
        # Without steps, an item's rows for different skills cannot be told from retries, so each skill keeps one.
        "skill": log.skills.codes if log.steps is None else np.zeros(len(log), np.int32),
        "key": np.zeros(len(log), np.int8) if keys is None else keys,
        "answer": np.arange(len(log)) if log.leaders is None else log.leaders,
    }).with_row_index().filter((log.outcomes != NO_EVIDENCE) & (log.items.codes != MISSING))  # fmt: skip
    later = tries.sort("key", "answer").filter(
        pl.col("answer") != pl.col("answer").first().over("student", "item", "skill")
    )
    kept = np.ones(len(log), np.bool_)
    kept[later["index"].to_numpy()] = False
    return log.take(kept, "later tries")
