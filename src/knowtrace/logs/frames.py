"""The caller's table, in memory: read some of its columns, and give it back with more."""

import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl

from knowtrace.core.checks import id_text, optional_id
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.logs.source import Added, Source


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
    try:
        codes, values = column.factorize()
    except TypeError:  # Lists cannot be hashed.
        values = None
    if values is None or (values.dtype.kind == "O" and any(isinstance(value, tuple) for value in values)):
        cells = (cell if isinstance(cell, list | tuple | np.ndarray) else [cell] for cell in column)
        return pl.Series(
            [[_part_of_list(part, column.name) for part in cell] for cell in cells], dtype=pl.List(pl.String)
        )
    texts = [id_text(value) for value in values.tolist()]
    names = pl.Series([*texts, None], dtype=pl.String)  # A missing value has the code -1.
    return names.gather(np.where(codes < 0, len(texts), codes))


def _part_of_list(part: object, column: object) -> str | None:
    if isinstance(part, list | tuple | dict | set | np.ndarray):
        raise KnowtraceError(f"Column {quoted(column)} holds nested values; it needs text, numbers or lists of them.")
    return optional_id(part)


def table_source(table: object) -> Source:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return PolarsSource(table)
    if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame):
        return PandasSource(table)
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(table, pyarrow.Table | pyarrow.RecordBatch):
        return ArrowSource(table)
    raise KnowtraceError(f"Expected a path, or a pandas, Polars or Arrow table, not {quoted(type(table).__name__)}.")
