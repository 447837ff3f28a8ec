"""A checked answer log, held as integer codes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from knowtrace.core.errors import counted, printable, quoted
from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.kernels.grouping import Sequences, group
from knowtrace.kernels.timeline import Timeline, timeline_of
from knowtrace.kernels.tree import Forest, grow_all
from knowtrace.logs.columns import read_columns
from knowtrace.logs.ids import Ids
from knowtrace.logs.order import sort_keys
from knowtrace.logs.roles import find_column
from knowtrace.logs.source import Added, Source


@dataclass(frozen=True, repr=False)
class Summary:
    """How a file or table was understood. `rows_kept` and the rows `left_out` add up to `rows_read`."""

    source: str
    format: str
    container: str
    """The kind of file, with its encoding."""
    columns: Mapping[str, str]
    """Role -> column, for the roles that have one. Several columns are joined by " + "."""
    rows_read: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Reason -> rows. A row counts under the first reason that applies."""
    recoding: str | None = None
    """What `pass_mark` or `outcomes` made of the outcomes. A model can bring these along from its fit."""

    @property
    def rows_kept(self) -> int:
        return self.rows_read - sum(self.left_out.values())

    @property
    def order(self) -> str:
        return f"column {quoted(self.columns['order'])}" if "order" in self.columns else "the rows' order"

    def __repr__(self) -> str:
        reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in self.left_out.items())
        roles = ", ".join(f"{role} = {quoted(column)}" for role, column in self.columns.items() if role != "order")
        return (
            f"{printable(self.source)} ({self.format}; {self.container}): "
            f"{counted(self.rows_read, 'row')} read, {self.rows_kept:,} kept, "
            f"{'left out: ' + reasons if reasons else 'none left out'}.\nColumns: {roles}. Order: {self.order}."
            + f" Outcomes: {self.recoding}."
            * bool(self.recoding)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Answers that are ready to fit or predict. `read_log` makes one.

    `answers`, `summary` and `len()` are public. The arrays have one entry for each skill of each answer kept,
    in the order of the source's rows.
    """

    summary: Summary
    source: Source
    options: Mapping[str, Any]
    """The options that it was read with."""
    students: Ids
    skills: Ids
    outcomes: Integers
    id_columns: Collection[str]
    items: Ids | None = None
    order: pl.Series | None = None
    steps: Ids | None = None
    kept_rows: Integers | None = None
    """Each entry's row of the source; None where each row is one entry."""

    def __len__(self) -> int:
        return len(self.outcomes)

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.students.names), 'student')} and {counted(len(self.skills.names), 'skill')}"
        return f"Log of {sizes}\n{self.summary}"

    @property
    def rows(self) -> Integers:
        return np.arange(len(self), dtype=np.int32) if self.kept_rows is None else self.kept_rows

    @property
    def answers(self) -> pl.DataFrame:
        """student, skill, correct; item, order and step where there are any; and the source's `row`, from 0."""
        columns = {
            "student": self.students.texts(),
            "skill": self.skills.texts(),
            "correct": pl.Series(self.outcomes, dtype=pl.Int64),
            "item": self.items and self.items.texts(),
            "order": self.order,
            "step": self.steps and self.steps.texts(),
            "row": pl.Series(self.rows, dtype=pl.Int64),
        }
        return pl.DataFrame({name: column for name, column in columns.items() if column is not None})

    def for_source(self, arrays: dict[str, Any]) -> Added:
        """Arrays with a value for each entry, as columns for the source's table."""
        rows = self.kept_rows
        if rows is not None and len(rows) > self.summary.rows_kept:
            # A row with several skills has one prediction, but no one belief.
            firsts = np.flatnonzero(np.diff(rows, prepend=-1))
            rows, alone = rows[firsts], np.diff(firsts, append=len(rows)) == 1
            arrays = {
                name: np.logical_and.reduceat(values, firsts)
                if values.dtype == np.bool_
                else np.where(alone | (name == "p_correct"), values[firsts], np.nan)
                for name, values in arrays.items()
            }
        return Added(arrays, rows, self.summary.rows_read)

    def ids(self, name: str, purpose: str) -> Ids:
        """A role, or any column of the source, as ids."""
        if own := {"student": self.students, "skill": self.skills, "item": self.items, "step": self.steps}.get(name):
            return own
        column = find_column(self.source, self.summary.columns.get(name, name), purpose)
        ids = read_columns(self.source, [column]).ids[column]
        return ids if self.kept_rows is None else ids.take(self.kept_rows)

    def take(self, kept: Flags, reason: str) -> "Log":
        """The log without some entries. The summary counts the rows that have none left under `reason`."""
        positions = np.flatnonzero(kept)
        if len(positions) == len(self):
            return self
        log, left_out = self.at(positions), dict(self.summary.left_out)
        if lost := self.summary.rows_kept - np.count_nonzero(np.diff(log.rows, prepend=-1)):
            left_out[reason] = left_out.get(reason, 0) + int(lost)
        return replace(log, summary=replace(self.summary, left_out=left_out))

    def at(self, positions: Integers) -> "Log":
        """The entries at these positions, which must not decrease."""
        return replace(
            self,
            students=self.students.take(positions),
            skills=self.skills.take(positions),
            outcomes=self.outcomes[positions],
            items=self.items and self.items.take(positions),
            order=None if self.order is None else self.order.gather(positions),
            steps=self.steps and self.steps.take(positions),
            kept_rows=self.rows[positions],
        )

    @cached_property
    def leaders(self) -> Integers | None:
        """For each entry, the earliest entry of its step. None in a log without steps."""
        if self.steps is None:
            return None
        steps, count = self.steps.codes, len(self.steps.names)
        if not self.steps.complete:  # A blank step stands alone.
            steps, count = np.where(steps < 0, count + (steps < 0).cumsum(dtype=np.int32) - 1, steps), count + len(self)
        keys = None if self.order is None else sort_keys(self.order)
        # Each student's entries of one step are a run here, as those of one skill are in `sequences`.
        runs = group(steps, self.students.codes, self.outcomes, keys, (count, len(self.students.names)))
        leaders = np.empty(len(self), np.int64)
        leaders[runs.rows] = np.repeat(runs.rows[runs.starts[:-1]], np.diff(runs.starts))
        return leaders

    @property
    def keys(self) -> Integers | None:
        """What the entries are sorted by, before their position. A step happens at its earliest row."""
        keys = None if self.order is None else sort_keys(self.order)
        if self.leaders is None:
            return keys
        ranks = np.arange(len(self)) if keys is None else pl.Series(keys).rank("ordinal").to_numpy()
        return ranks[self.leaders].astype(np.int64)

    @cached_property
    def sequences(self) -> Sequences:
        sizes = len(self.students.names), len(self.skills.names)
        return group(self.students.codes, self.skills.codes, self.outcomes, self.keys, sizes)

    @property
    def sequence_students(self) -> Integers:
        return self.students.codes[self.sequences.rows[self.sequences.starts[:-1]]]

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self.sequences, self.students.codes, len(self.students.names), self.keys, self.leaders)

    @cached_property
    def forests(self) -> list[Forest]:
        return grow_all(self.sequences)
