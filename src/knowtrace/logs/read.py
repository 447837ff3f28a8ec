"""`read_log`: from a file or table to a `Log`, with an account of every row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, NoAnswersError, listed, quoted
from knowtrace.core.progress import begin_stage
from knowtrace.core.reading import ReadOptions
from knowtrace.logs.columns import read_columns
from knowtrace.logs.files import open_source
from knowtrace.logs.formats import Layout, find_layout, header_names
from knowtrace.logs.ids import joined
from knowtrace.logs.log import Log, Summary
from knowtrace.logs.options import checked_read_options, recalled_options
from knowtrace.logs.order import ask_about_dates, read_order, sort_keys
from knowtrace.logs.outcomes import read_outcomes
from knowtrace.logs.roles import undoubled
from knowtrace.logs.rows import check_counters, check_order, only_first_tries, without_blanks, without_repeats
from knowtrace.logs.skills import one_entry_per_skill, skill_cells
from knowtrace.logs.source import Source


def read_log(data: Any, **options: Unpack[ReadOptions]) -> Log:
    """Read an answer log from CSV, TSV, Parquet, JSON Lines or xlsx, or from a pandas, Polars or Arrow table.

    Exports of ASSISTments, the KDD Cup and DataShop are recognised, as are pyBKT's and hmm-scalable's input.

    Args:
        data: a path, a folder of Parquet files, an open file, a table, or a list of these; "-" is standard
            input. It is never modified.
        student, skill, correct, item, order, step: the column for each role; usual names are recognised.
            `False` says that there is no item, order or step column.
        pass_mark: the lowest score that counts as right, for partial credit.
        outcomes: what each value of the `correct` column means, as in `{"1": 1, "2": 0}`.
        day_first: whether 01/02/2024 is the first of February; asked for only where it changes the order.
        attempts: "first" keeps only a student's first try at each item.
        skill_separator: what stands between several skills in one cell.
        scaffolding: keep ASSISTments' scaffolding questions.
        encoding, separator, sheet: for a file in which they cannot be told.
    """
    return as_log(data, options, items=True)


def as_log(
    data: Any, options: Mapping[str, Any], remembered: Mapping[str, Any] | None = None, items: bool = False
) -> Log:
    """`data` as a Log. A model's `remembered` options fill in for missing ones; `items` are read on request."""
    given = checked_read_options(options)
    if isinstance(data, Log):
        if changed := [name for name, value in given.items() if data.options.get(name) != value]:
            raise KnowtraceError(f"This Log has been read already. Pass {listed(changed)} to read_log instead.")
        return data

    begin_stage("Reading")
    recalled = checked_read_options(remembered or {})
    source = open_source(data, given, header_names(recalled) + header_names(given))
    given = recalled_options(recalled, given, source) | given
    first_tries = given.get("attempts") == "first"
    layout = find_layout(source, given, first_tries)
    if "order" not in layout.roles and "order" not in given:
        used = {column for columns in layout.roles.values() for column in columns}
        ask_about_dates(source, [column for column in source.columns if column not in used])

    log, *swapped = _read_rows(source, layout, given, items or first_tries)
    check_order(log, swapped)
    check_counters(log)
    has_steps = log.steps is not None
    log = one_entry_per_skill(log, always_steps=layout.skill_separator is not None) if len(log) else log
    if not len(log):
        reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in log.summary.left_out.items())
        cause = (
            f"all its rows are left out ({reasons}). Check which column has which role"
            if reasons
            else "it has only a header. Export it again"
        )
        raise NoAnswersError(f"{source.name} holds no answers: {cause}.")
    log = without_repeats(log) if has_steps else log
    return only_first_tries(log) if first_tries else log


def _read_rows(source: Source, layout: Layout, given: Mapping[str, Any], items: bool) -> list[Log]:
    """A log with an entry for each usable row; two logs where day and month could be swapped."""
    roles = {role: columns for role, columns in layout.roles.items() if items or role != "item"}
    others = [*layout.identity, *(column for column, _ in layout.wanted.values()), *filter(None, [layout.skill_ids])]
    order = roles["order"][0] if "order" in roles else None
    wanted = [column for role, columns in roles.items() if role != "order" for column in columns]
    height, coded, order_column = read_columns(source, list(dict.fromkeys(wanted + others)), order, roles["skill"])
    ids = {
        role: joined([coded[name] for name in roles[role]], " | ")
        for role in ("student", "item", "step")
        if role in roles
    }
    meanings = given if layout.outcomes is None or "pass_mark" in given else {"outcomes": layout.outcomes} | dict(given)
    described = {role: " + ".join(dict.fromkeys(map(undoubled, columns))) for role, columns in layout.roles.items()}
    id_columns = [
        column for role, columns in layout.roles.items() if role not in ("correct", "order") for column in columns
    ]
    log = Log(
        Summary(source.name, layout.format, source.container, described, height, recoding=_recoding(given)),
        source,
        given,
        ids["student"],
        skill_cells(coded, layout),
        read_outcomes(coded[roles["correct"][0]], source, described["correct"], meanings),
        [*id_columns, *filter(None, [layout.skill_ids])],
        ids.get("item"),
        steps=ids.get("step"),
    )

    def usable(log: Log) -> Log:
        log = without_blanks(log)
        for reason, (column, keeps) in layout.wanted.items():
            kept = np.array([*map(keeps, coded[column].names), True])  # A blank cell has the code -1.
            log = log.take(kept[coded[column].codes[log.rows]], reason)
        if layout.identity:
            marks = [log.students.codes, log.outcomes, *(coded[column].codes[log.rows] for column in layout.identity)]
            rows = pl.DataFrame([*marks, *([] if log.order is None else [sort_keys(log.order)])], orient="col")
            log = log.take(rows.to_struct().is_first_distinct().to_numpy(), "repeated")
        return log

    orders = [] if order_column is None else read_order(order_column, source, given.get("day_first"))
    return [usable(replace(log, order=reading)) for reading in orders] or [usable(log)]


def _recoding(options: Mapping[str, Any]) -> str | None:
    if "pass_mark" in options:
        return f"right from a score of {options['pass_mark']:g}"
    return ", ".join(f"{quoted(text)} = {outcome}" for text, outcome in options.get("outcomes", {}).items()) or None
