"""Which class each answer of a log belongs to."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtrace.core.checks import RESPELLED, class_text
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.codes import numbered
from knowtrace.logs.ids import MISSING, Ids
from knowtrace.logs.log import Log
from knowtrace.logs.roles import plain
from knowtrace.model.effects import FIRST_ANSWER, PAIR_JOINER, Context


class Classes(NamedTuple):
    codes: Integers
    """For each answer, in the timeline's order: 0 for none, or else one more than its row of `table`."""
    table: pl.DataFrame
    """skill and class."""


def classes_in(log: Log, by: str, parameters: Collection[str], earlier: Mapping[int, str] | None = None) -> Classes:
    """`earlier` has the column's last value in sequences that began before this log."""
    (kind, column), timeline = Context.of(by), log.timeline
    if kind in ("own", "pair") and plain(column) in ("correct", plain(log.summary.columns["correct"])):
        raise KnowtraceError(
            f"by cannot use {quoted(by)}, which would predict an answer from itself. "
            f'Use "previous:correct", or for the prior "{FIRST_ANSWER}".'
        )
    ids = _column(log, column)
    names, own = ids.names, ids.codes[timeline.rows]
    values, width = own.astype(np.int64), len(names) + len(earlier or ())
    if kind in ("previous", "pair"):
        previous = np.where(timeline.gaps > 0, own[np.arange(len(own)) - timeline.gaps], MISSING).astype(np.int64)
        if earlier:
            carried = np.full(len(log.sequences.skills), MISSING)
            carried[list(earlier)] = np.arange(len(names), width)
            previous = np.where(timeline.gaps > 0, previous, carried[timeline.sequences])
            names = pl.concat([names, pl.Series(list(earlier.values()), dtype=pl.String)])
        values = previous if kind == "previous" else np.where((own < 0) | (previous < 0), -1, previous * width + own)
    if set(parameters) == {"prior"}:
        values[timeline.gaps > 0] = MISSING

    # Both steps keep the order of the names, so that the classes' order does not depend on the rows'.
    value_codes, distinct = numbered(values + 1)
    codes, keys = numbered(np.where(values < 0, 0, timeline.skills * np.int64(len(distinct)) + value_codes + 1))
    codes, (skills, which) = codes + (keys[0] > 0), np.divmod(keys[keys > 0] - 1, len(distinct))
    found = distinct[which] - 1
    texts = names.gather(found // width) + PAIR_JOINER + names.gather(found % width) if kind == "pair" else None
    table = pl.DataFrame(
        {"skill": log.skills.names.gather(skills), "class": names.gather(found) if texts is None else texts}
    )
    if kind == "pair" and names.str.contains("->", literal=True).any():  # Two pairs can then read alike, and are one.
        first = table.with_row_index().select(pl.first("index").over("skill", "class").rank("dense")).to_series()
        codes, table = np.append(0, first.to_numpy())[codes], table.unique(keep="first", maintain_order=True)
    return Classes(codes.astype(np.int32, copy=False), table)


def _column(log: Log, column: str) -> Ids:
    if column == "correct":
        return Ids(log.outcomes.astype(np.int32) + 1, pl.Series(["-1", "0", "1"]))
    if column == "item" and log.options.get("item") is False:
        return Ids(np.full(len(log), MISSING, np.int32), pl.Series([""]), complete=False)
    if column == "item" and "item" not in log.summary.columns:
        raise KnowtraceError(
            f"{log.source.name} has no column of items, which this model needs. Name it with --item; or, to treat "
            "every item as a typical one when predicting, use --no-item (in Python, item=, item=False)."
        )
    ids = log.ids(column, "by")
    if len(odd := ids.names.str.contains(RESPELLED).arg_true()):
        return ids.renamed(ids.names.clone().scatter(odd, [class_text(text) for text in ids.names.gather(odd)]))
    return ids


def last_values(log: Log, column: str) -> pl.Series:
    """The column's text in each sequence's last answer."""
    ids, sequences = _column(log, column), log.sequences
    return Ids(ids.codes[sequences.rows[sequences.starts[1:] - 1]], ids.names, complete=False).texts()
