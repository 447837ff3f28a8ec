"""What every file and table offers: some of its columns to read, and the whole with results beside it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from knowtrace.kernels.arrays import Integers

MOST_COLUMNS = 10_000


class Added(NamedTuple):
    """Columns of floats or flags for a source's table."""

    arrays: dict[str, Any]
    rows: Integers | None = None
    """The rows that the values belong to, where that is not all of them. The rest get nulls."""
    height: int = 0

    def spread(self, values: Any, blank: Any) -> Any:
        if self.rows is None:
            return values
        whole = np.full(self.height, blank, values.dtype)
        whole[self.rows] = values
        return whole

    def within(self, start: int, stop: int) -> "Added":
        """For these rows of the table only."""
        low, high = (
            (start, stop) if self.rows is None else self.rows.searchsorted(np.array([start, stop], self.rows.dtype))
        )
        arrays = {name: values[low:high] for name, values in self.arrays.items()}
        return Added(arrays, None if self.rows is None else self.rows[low:high] - start, stop - start)

    def series(self) -> list[pl.Series]:
        columns = [pl.Series(name, values, nan_to_null=self.rows is not None) for name, values in self.arrays.items()]
        if self.rows is None:
            return columns
        positions = pl.Series(self.spread(np.arange(len(self.rows)), -1)).replace(-1, None)
        return [column.gather(positions) for column in columns]


class Source(ABC):
    """Where a log's rows come from."""

    name = "The table"
    container = "table"
    headerless = False
    """Whether it is in hmm-scalable's format, whose four columns have no names."""
    all_text = False
    decimal_commas = False
    rough_height = 0
    """About how many rows a file has."""
    columns: list[str]

    @abstractmethod
    def read(self, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
        """Some columns, or their first `rows`."""

    def parts(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Some columns, in one or more runs of rows."""
        yield self.read(columns)

    def with_columns(self, added: Added, ids: Collection[str]) -> Any:
        """The whole table, of the caller's kind, with `added` on the right. Columns in `ids` stay as they are."""
        return pl.concat(self.parts_with_columns(added, ids))

    def parts_with_columns(self, added: Added, ids: Collection[str]) -> Iterator[pl.DataFrame]:
        """As `with_columns`, in parts. Where every cell was read as text, numbers become numbers again."""
        others, start = [name for name in self.columns if name not in ids], 0
        kinds = number_kinds(self.parts(others)) if self.all_text and others else {}
        for part in self.parts(self.columns):
            cells = (column.cast(kinds[column.name]) if column.name in kinds else column for column in part)
            restored = pl.DataFrame([self.restore(own) if own.dtype == pl.String else own for own in cells])
            yield self._joined(restored, added.within(start, start := start + part.height))

    def part_starts(self) -> list[int]:
        """The first row of each file."""
        return [0]

    def restore(self, texts: pl.Series) -> pl.Series:
        """Cells as they were before their file's way of writing them."""
        return texts

    def place(self, row: int) -> str:
        return f"row {row + 1:,}"

    def clashes(self, added: Added) -> tuple[list[str], dict[str, str]]:
        """Columns to drop, since they are an earlier result, and columns to rename, since they are not."""
        taken = [name for name in added.arrays if name in self.columns]
        if len(taken) == len(added.arrays):
            return taken, {}
        renamed = {}
        for name in taken:
            renamed[name] = f"{name}_input"
            while renamed[name] in self.columns:
                renamed[name] += "_"
        return [], renamed

    def _joined(self, table: pl.DataFrame, added: Added) -> pl.DataFrame:
        dropped, renamed = self.clashes(added)
        kept = [column.alias(renamed.get(column.name, column.name)) for column in table if column.name not in dropped]
        return pl.DataFrame([*kept, *added.series()])


_NUMBERS = {pl.Int64: r"^(0|-?[1-9][0-9]{0,17})$", pl.Float64: r"^-?(0|[1-9][0-9]{0,14})(\.(0|[0-9]{0,19}[1-9]))?$"}


def number_kinds(parts: Iterable[pl.DataFrame]) -> dict[str, Any]:
    """The columns of text that lose nothing as numbers: no leading or trailing zeros, no long runs of digits."""
    possible: dict[str, list[Any]] = {}
    for part in parts:
        for texts in part:
            kinds = possible.get(texts.name, list(_NUMBERS) if texts.dtype == pl.String else [])
            for sample in (texts.head(100), texts.unique()) if kinds else ():
                kinds = [kind for kind in kinds if sample.str.contains(_NUMBERS[kind]).all()]
            possible[texts.name] = kinds
    return {name: kinds[0] for name, kinds in possible.items() if kinds}
