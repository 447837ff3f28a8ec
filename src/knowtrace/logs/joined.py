"""Several files or tables as one log."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.logs.ids import as_text
from knowtrace.logs.source import Source


class JoinedSource(Source):
    """Several sources with the same columns, one after the other."""

    def __init__(self, parts: list[Source]) -> None:
        first, self._parts, self._heights = parts[0], parts, [0] * len(parts)
        self.name, self.columns = f"{first.name} and {len(parts) - 1:,} more", first.columns
        self.container, self.headerless = " + ".join(dict.fromkeys(part.container for part in parts)), first.headerless
        self.rough_height = sum(part.rough_height for part in parts)
        self.all_text = any(part.all_text for part in parts)
        self._names = [{column.strip().casefold(): column for column in part.columns} for part in parts]
        for part, names in zip(parts, self._names, strict=True):
            if odd := sorted(names.keys() ^ self._names[0].keys()):
                raise KnowtraceError(
                    f"{first.name} and {part.name} cannot be read as one log: only one of them has a column "
                    f"{quoted(odd[0])}. Give files with the same columns."
                )

    def read(self, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
        return pl.concat(self.parts(columns) if rows is None else self._alike(columns, rows))

    def parts(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._alike(columns, None)

    def _alike(self, columns: Sequence[str], rows: int | None) -> Iterator[pl.DataFrame]:
        """Under the first source's names, and with one type for each column."""
        owns = [
            [column if column in part.columns else names[column.strip().casefold()] for column in columns]
            for part, names in zip(self._parts, self._names, strict=True)
        ]
        kinds = zip(*(part.read(own, 0).dtypes for part, own in zip(self._parts, owns, strict=True)), strict=True)
        common = list(map(_common_kind, kinds))
        for index, (source, own) in enumerate(zip(self._parts, owns, strict=True)):
            height = 0
            for table in source.parts(own) if rows is None else [source.read(own, rows)]:
                cells = (source.restore(column) if column.dtype == pl.String else column for column in table)
                yield pl.DataFrame({n: _as_kind(c, kind) for n, c, kind in zip(columns, cells, common, strict=True)})
                height += table.height
            self._heights[index] = height if rows is None else self._heights[index]

    def part_starts(self) -> list[int]:
        return [0, *itertools.accumulate(self._heights[:-1])]

    def place(self, row: int) -> str:
        index = int(np.searchsorted(np.cumsum(self._heights), row, side="right"))
        return f"{self._parts[index].place(row - sum(self._heights[:index]))} of {self._parts[index].name}"


def _common_kind(kinds: Sequence[Any]) -> Any:
    """Where the sources differ: text, or lists of it."""
    filled = [kind for kind in kinds if kind not in (pl.Null, pl.List(pl.Null))] or kinds[:1]
    if all(kind == filled[0] for kind in filled) and (filled[0] == pl.List or pl.List not in kinds):
        return filled[0]
    return pl.List(pl.String) if pl.List in kinds else pl.String


def _as_kind(column: pl.Series, kind: Any) -> pl.Series:
    if column.dtype == kind:
        return column
    if column.dtype in (pl.Null, pl.List):
        return column.cast(kind)
    return as_text(column) if kind == pl.String else as_text(column).reshape((-1, 1)).cast(kind)
