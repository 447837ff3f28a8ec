"""Columns as integer codes into a list of their distinct texts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.kernels.codes import Numbering, look_up, mark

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


def as_text(values: pl.Series) -> pl.Series:
    """Each value as `core.checks.id_text` would write it, or null where it is blank."""
    _check_kind(values.name, values.dtype)
    return values.to_frame().select(_tidied(pl.first(), values.dtype)).to_series()


def lists_joined(lists: pl.Series, separator: str) -> pl.Series:
    _check_kind(lists.name, kind := lists.dtype.inner)  # type: ignore[attr-defined]
    return lists.list.eval(_tidied(pl.element(), kind)).list.join(separator)


def _check_kind(column: str, kind: Any) -> None:
    if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
        raise KnowtraceError(f"Column {quoted(column)} holds {kind} values; it needs text or numbers.")


def _tidied(values: pl.Expr, kind: Any) -> pl.Expr:
    if kind.is_float():
        whole = values.cast(pl.Int64, strict=False)
        return pl.when(whole == values).then(whole.cast(pl.String)).otherwise(values.fill_nan(None).cast(pl.String))
    texts = (
        values.cast(pl.String)
        .str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
        .str.strip_chars()
        .str.normalize("NFC")
    )
    return pl.when(texts != "").then(texts)


Restore = Callable[[pl.Series], pl.Series]


class Coder:
    """Codes a column that comes in parts. Text is kept, and worked on, for the distinct values only.

    Values are told apart by a 64-bit hash. Among a million ids, two share one in about one log of 37 million.
    """

    def __init__(self, room: int) -> None:
        """Room that is never filled is never allocated."""
        self._numbering, self._codes, self._filled = Numbering(), np.empty(min(room, 1 << 30), np.int32), 0
        self._distinct: list[pl.Series] = []

    def add(self, part: pl.Series) -> None:
        _check_kind(part.name, part.dtype)
        if not part.dtype.is_float() and not part.dtype.is_integer() and part.dtype != pl.String:
            part = part.cast(pl.Int8 if part.dtype == pl.Boolean else pl.String)
        filled, self._filled = self._filled, self._filled + len(part)
        if self._filled > len(self._codes):
            old, self._codes = self._codes, np.empty(2 * self._filled, np.int32)
            self._codes[:filled] = old[:filled]
        if len(firsts := self._numbering.add(part.hash().to_numpy(), self._codes[filled:])):
            new = part.gather(firsts)
            self._distinct.append(new if new.dtype == pl.String else as_text(new))

    def ids(self, restore: Restore | None = None) -> Ids:
        texts = pl.concat(self._distinct, rechunk=True) if self._distinct else pl.Series(dtype=pl.String)
        text, codes = pl.col("text"), self._codes[: self._filled]
        in_order = (
            pl.LazyFrame({"text": restore(texts) if restore else texts, "code": np.arange(len(texts))})
            .with_columns(text=_tidied(text, pl.String))
            .drop_nulls()
            .sort(text.cast(pl.Int64, strict=False), text, nulls_last=True)
            .with_columns(new=text.ne_missing(text.shift()))  # Stripping spaces can merge ids.
            .collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
        )
        names, old, new = in_order.get_columns()
        table = np.full(len(texts), MISSING)
        table[old.to_numpy()] = new.to_numpy().cumsum() - 1
        return Ids(look_up(codes, 0, table, into=codes), names.filter(new), len(names) == len(texts))


def encode(column: pl.Series, restore: Restore | None = None) -> Ids:
    """Code any column. Whole numbers in a narrow range need no hashing."""
    if column.dtype.is_integer() and column.null_count() < len(column):
        low, high = int(column.min()), int(column.max())  # type: ignore[arg-type]
        if high - low < 8 * len(column) + 1000 and abs(low) < 2**62:
            column = column if column.dtype == pl.Int64 else column.cast(pl.Int64)
            numbers = (column.fill_null(high + 1) if column.has_nulls() else column).to_numpy()
            used = mark(numbers, low, high - low + 2)
            present, table = np.flatnonzero(used[:-1]), np.full(len(used), MISSING, np.int32)
            table[present] = np.arange(len(present))
            return Ids(look_up(numbers, low, table), pl.Series(present + low).cast(pl.String), not used[-1])
    (coder := Coder(len(column))).add(column)
    return coder.ids(restore)
