"""Tables out to files: CSV, TSV, Parquet and JSON."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from knowtrace.core.errors import KnowtraceError, listed, printable
from knowtrace.core.files import FilePath, replacing

# A spreadsheet runs a cell that begins like this, unless an apostrophe comes first. Cells that already begin
# with apostrophes get one more, so that reading can always take one off.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def without_guards(texts: pl.Series) -> pl.Series:
    """Undo what `write_csv` does to text."""
    return texts.str.replace(f"^'({_FORMULA})", "${1}") if texts.str.starts_with("'").any() else texts


def write_csv(table: pl.DataFrame, file: IO[bytes], separator: str = ",", header: bool = True) -> None:
    """Write CSV in which no text can run as a spreadsheet's formula."""

    def defused(texts: pl.Series) -> pl.Series:
        if not texts.cast(pl.Binary).bin.get(0, null_on_oob=True).is_in(list(b"'=+-@\t\r")).any():
            return texts
        return texts.zip_with(texts.str.contains(_PLAIN_NUMBER), texts.str.replace(f"^({_FORMULA})", "'${1}"))

    textual = pl.String | pl.Categorical | pl.Enum
    columns = [defused(column.cast(pl.String)) if isinstance(column.dtype, textual) else column for column in table]
    names = defused(pl.Series(table.columns, dtype=pl.String))
    try:
        pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(file, separator=separator, include_header=header)
    except pl.exceptions.ComputeError as error:
        raise KnowtraceError(f"This table does not fit in CSV ({error}). Write it as .parquet.") from error


def _write_parquet(parts: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first, failures = next(parts), []

    def all_parts(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            yield from itertools.chain([first], parts)
        except Exception as failure:  # Polars would wrap it, and so hide a refusal.
            failures.append(failure)

    register_io_source(all_parts, schema=first.schema).sink_parquet(file)
    if failures:
        raise failures[0]


_ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl")


def check_ending(path: FilePath) -> str:
    if (ending := Path(path).suffix.lower()) not in _ENDINGS:
        raise KnowtraceError(
            f"Cannot tell how to write {printable(str(path))}: the known endings are {listed(_ENDINGS)}."
        )
    return ending


def write_table(parts: Iterable[pl.DataFrame], path: FilePath) -> None:
    """Write a table atomically, part by part, in the format that the file's ending names."""
    ending = check_ending(path)
    with replacing(path) as file:
        if ending == ".parquet":
            return _write_parquet(iter(parts), file)
        if ending == ".json":
            return pl.concat(parts).write_json(file)  # type: ignore[call-overload]
        for index, part in enumerate(parts):
            if ending == ".jsonl":
                part.write_ndjson(file)
            else:
                write_csv(part, file, "," if ending == ".csv" else "\t", header=index == 0)
