"""Columns as integer codes into a list of their distinct texts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.kernels.codes import look_up, mark

MISSING = -1


@dataclass(frozen=True)
class Ids:
    codes: Integers
    """int32 positions in `names`, or MISSING."""
    names: pl.Series
    """The distinct texts: whole numbers first and by value, then the rest by their characters."""
    complete: bool = True
    """Whether no code is MISSING."""

    def texts(self) -> pl.Series:
        codes = pl.Series(self.codes)
        return self.names.gather(codes if self.complete else codes.replace(MISSING, None))

    def take(self, kept: Integers | Flags) -> Self:
        """Some rows' ids, without the names that no longer occur."""
        codes = self.codes[kept]
        used = mark(codes, MISSING, len(self.names) + 1)
        renumbered = np.concatenate([[MISSING], used[1:].cumsum() - 1])
        return type(self)(look_up(codes, MISSING, renumbered), self.names.filter(used[1:]), not used[0])

    def renamed(self, names: pl.Series) -> "Ids":
        """With each name replaced. Names may become equal, or null."""
        new = encode(names)
        codes = look_up(self.codes, MISSING, np.concatenate([[MISSING], new.codes]))
        return Ids(codes, new.names, self.complete and new.complete)


def joined(parts: list[Ids], separator: str) -> Ids:
    """One id for each row, from the texts of several columns."""
    if len(parts) == 1:
        return parts[0]
    return encode(
        pl.select(pl.concat_str([part.texts() for part in parts], separator=separator, ignore_nulls=True)).to_series()
    )


def numbered(numbers: Integers) -> tuple[Integers, Integers]:
    """For whole numbers of 0 or more: each one's position among the distinct ones, and those, sorted."""
    if (size := int(numbers.max(initial=0)) + 1) < 32 * len(numbers) and size < 1 << 26:
        distinct, table = np.flatnonzero(mark(numbers, 0, size)), np.empty(size, np.int32)
        table[distinct] = np.arange(len(distinct))
        return look_up(numbers, 0, table), distinct
    distinct, positions = np.unique(numbers, return_inverse=True)
    return positions.astype(np.int32), distinct


def categorical() -> pl.Categorical:
    """Polars' default categories are shared by the whole process; these are private and so stay dense."""
    return pl.Categorical(pl.Categories.random())


def as_text(values: pl.Series) -> pl.Series:
    """Ids are text without surrounding or no-break spaces; a whole float is written as an integer."""
    if values.dtype.is_float():
        values = values.fill_nan(None)
        whole = values.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), values.cast(pl.String))
    return (
        values.cast(pl.String)
        .str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
        .str.strip_chars()
        .replace("", None)
    )


def encode(column: pl.Series, restore: Callable[[pl.Series], pl.Series] = lambda texts: texts) -> Ids:
    """Code any column. The text work is done on its distinct values only."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise KnowtraceError(f"Column {quoted(column.name)} holds {column.dtype} values; it needs text or numbers.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.cast(column.dtype).equals(column) else column
    elif column.dtype == pl.Boolean:
        column = column.cast(pl.Int8)

    if column.dtype.is_integer() and column.null_count() < len(column):
        low, high = int(column.min()), int(column.max())  # type: ignore[arg-type]
        if high - low < 8 * len(column) + 1000 and abs(low) < 2**62:
            numbers, used = _marked(column, low, high)
            present = np.flatnonzero(used[:-1])
            table = np.full(len(used), MISSING)
            table[present] = np.arange(len(present))
            return Ids(look_up(numbers, low, table), pl.Series(present + low).cast(pl.String), not used[-1])

    if not isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = (as_text(column) if column.dtype.is_float() else column.cast(pl.String)).cast(categorical())
    physical = column.to_physical()
    numbers, used = _marked(physical, 0, int(physical.max() or 0))  # type: ignore[arg-type]
    present = np.flatnonzero(used[:-1])
    texts = as_text(restore(pl.Series(present, dtype=physical.dtype).cat.to(column.dtype).cast(pl.String)))
    in_order = (
        pl.LazyFrame({"text": texts, "code": present})
        .drop_nulls()
        .sort(pl.col("text").cast(pl.Int64, strict=False), "text", nulls_last=True)
        .with_columns(new=pl.col("text").ne_missing(pl.col("text").shift()))  # Stripping spaces can merge ids.
        .collect(engine="in-memory")
    )
    new = in_order["new"]
    table = np.full(len(used), MISSING)
    table[in_order["code"].to_numpy()] = new.to_numpy().cumsum() - 1
    return Ids(look_up(numbers, 0, table), in_order["text"].filter(new), not used[-1] and not texts.has_nulls())


def _marked(column: pl.Series, low: int, high: int) -> tuple[Integers, Flags]:
    """Whole numbers with `high + 1` for null, and which of those from `low` on occur."""
    if column.dtype == pl.UInt32 and high < 2**31 - 1:
        numbers = column.fill_null(high + 1).to_numpy().view(np.int32)
    else:
        numbers = column.cast(pl.Int64).fill_null(high + 1).to_numpy()
    return numbers, mark(numbers, low, high - low + 2)
