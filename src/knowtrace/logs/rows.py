"""Which rows of a log count, and the checks that need the rows themselves."""

from dataclasses import replace

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.parameters import NO_EVIDENCE
from knowtrace.logs.ids import MISSING
from knowtrace.logs.log import Log
from knowtrace.logs.outcomes import NO_OUTCOME
from knowtrace.logs.roles import plain

_EPOCH_SECONDS = 10**8  # A "time" this large is a date, since no answer takes three years.


def without_blanks(log: Log) -> Log:
    if not log.students.complete:
        blank = (log.students.codes == MISSING) & (log.skills.codes == MISSING) & (log.outcomes == NO_OUTCOME)
        log = log.take(~blank, "blank")
        log = log.take(log.students.codes != MISSING, "without a student")
    if not log.skills.complete:
        log = log.take(log.skills.codes != MISSING, "without a skill")
    if log.outcomes.min(initial=0) == NO_OUTCOME:
        log = log.take(log.outcomes != NO_OUTCOME, "without an outcome")
    if log.order is not None and log.order.has_nulls():
        log = log.take(log.order.is_not_null().to_numpy(), "without an order")
    return log


def check_order(log: Log, swapped: list[Log]) -> None:
    """Ask about an order that can be read in two ways, if the two differ."""
    if log.order is None or not len(log):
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


def check_counters(log: Log) -> None:
    """Ask before sorting several files by a number that starts again in each."""
    if (
        log.order is None
        or "order" in log.options
        or not log.order.dtype.is_integer()
        or len(log.source.part_starts()) < 2
    ):
        return
    files = np.searchsorted(log.source.part_starts(), log.rows[(log.order <= 1).to_numpy()], side="right")
    if len(np.unique(files)) > 1 and not np.array_equal(log.sequences.rows, replace(log, order=None).sequences.rows):
        raise KnowtraceError(
            f"{log.source.name}: column {quoted(log.summary.columns['order'])} starts again in each file, so sorting "
            "by it would mix them. To take the files one after the other, use --no-order; to sort all the same, name "
            "it with --order (in Python, order=False, order=)."
        )


def without_repeats(log: Log) -> Log:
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
    return log.take(pl.Series(pairs).is_first_distinct().to_numpy(), "repeated")


def only_first_tries(log: Log) -> Log:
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
