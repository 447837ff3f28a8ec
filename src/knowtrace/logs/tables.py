"""The caller's table, in memory: read some of its columns, and give it back with more."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from knowtrace.core.checks import id_text
from knowtrace.core.errors import KnowtraceError, quoted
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


_NUMBERS = {pl.Int64: r"^(0|-?[1-9][0-9]{0,17})$", pl.Float64: r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"}


def number_kinds(parts: Iterable[pl.DataFrame]) -> dict[str, Any]:
    """The columns of text that lose nothing as numbers: no leading zeros, no long runs of digits."""
    possible: dict[str, list[Any]] = {}
    for part in parts:
        for texts in part:
            kinds = possible.get(texts.name, list(_NUMBERS) if texts.dtype == pl.String else [])
            for sample in (texts.head(100), texts.unique()) if kinds else ():
                kinds = [kind for kind in kinds if sample.str.contains(_NUMBERS[kind]).all()]
            possible[texts.name] = kinds
    return {name: kinds[0] for name, kinds in possible.items() if kinds}


def pick(table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Columns by their plain names. `select` would read "*" and "^...$" as patterns."""
    return pl.DataFrame([table.get_column(name) for name in columns])


class PolarsSource(Source):
    def __init__(self, table: pl.DataFrame | pl.LazyFrame, name: str = Source.name, container: str = "table") -> None:
        self.name, self.container = name, container
        self._lazy = isinstance(table, pl.LazyFrame)
        self._table = table.collect() if isinstance(table, pl.LazyFrame) else table.clone()
        self.columns = self._table.columns

    def read(self, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
        return pick(self._table, columns).slice(0, rows)

    def with_columns(self, added: Added, ids: Collection[str]) -> Any:
        table = super().with_columns(added, ids)
        return table.lazy() if self._lazy else table


class ArrowSource(Source):
    def __init__(self, table: Any) -> None:
        self._table, self.columns = table, list(table.column_names)

    def read(self, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
        return pl.DataFrame(self._table.select([self.columns.index(name) for name in columns]).slice(0, rows))

    def with_columns(self, added: Added, ids: Collection[str]) -> Any:
        dropped, renamed = self.clashes(added)
        table = self._table.drop_columns(dropped)
        table = table.rename_columns(renamed) if renamed else table
        for column in added.series():
            table = table.append_column(column.name, column.to_arrow())
        return table


class PandasSource(Source):
    """It needs no PyArrow, and accepts columns of mixed types."""

    def __init__(self, table: Any) -> None:
        self._table, self.columns = table.copy(deep=False), [str(name) for name in table.columns]

    def read(self, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
        converted = []
        for name in columns:
            column = self._table[self._table.columns[self.columns.index(name)]]
            converted.append(_from_pandas(column.iloc[:rows] if rows else column).alias(name))
        return pl.DataFrame(converted)

    def with_columns(self, added: Added, ids: Collection[str]) -> Any:
        pandas = sys.modules["pandas"]
        dropped, renamed = self.clashes(added)
        table = self._table.drop(columns=dropped).rename(columns=renamed) if dropped or renamed else self._table
        columns = {}
        for name, values in added.arrays.items():
            column = added.spread(values, np.nan)
            if values.dtype == np.bool_ and added.rows is not None:
                column = pandas.arrays.BooleanArray(column, added.spread(np.zeros_like(values), True))
            columns[name] = pandas.Series(column, table.index, copy=False)
        return table.assign(**columns)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "M":
        times = column.dt.tz_convert(None) if column.dt.tz else column
        return pl.Series(times.to_numpy(dtype="datetime64[ns]" if times.dt.unit == "ns" else "datetime64[us]"))
    if column.dtype.kind == "m":
        return pl.Series(column.to_numpy(dtype="timedelta64[ns]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if getattr(column.dtype, "storage", None) == "pyarrow" and column.dtype.type is str:
        return pl.Series(column.array.__arrow_array__())
    if column.dtype.kind == "O" and any(isinstance(cell, list | tuple | np.ndarray) for cell in column.iloc[:100]):
        cells = [
            cell if isinstance(cell, list | tuple | np.ndarray) else [] if cell != cell else [cell] for cell in column
        ]
        return pl.Series(
            [[id_text(part) for part in cell if part is not None] for cell in cells], dtype=pl.List(pl.String)
        )
    codes, values = column.factorize()
    texts = [id_text(value) for value in values.tolist()]
    names = pl.Series([*texts, None], dtype=pl.String)  # A missing value has the code -1.
    return names.gather(np.where(codes < 0, len(texts), codes))


def table_source(table: object) -> Source:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return PolarsSource(table)
    if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame):
        return PandasSource(table)
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(table, pyarrow.Table | pyarrow.RecordBatch):
        return ArrowSource(table)
    raise KnowtraceError(f"Expected a path, or a pandas, Polars or Arrow table, not {quoted(type(table).__name__)}.")
