"""Tables out to files: CSV, TSV, Parquet and JSON."""

from pathlib import Path
from typing import IO, Any

import polars as pl

from knowtrace.core.errors import KnowtraceError, listed, printable
from knowtrace.core.files import FilePath, replacing

# A spreadsheet runs a cell that begins like this, unless an apostrophe comes first. Cells that already begin
# with apostrophes get one more, so that reading can always take one off.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def without_guards(texts: pl.Series) -> pl.Series:
    """Undo what `write_csv` does to text."""
    return texts.str.replace(f"^'({_FORMULA})", "${1}")


def write_csv(table: pl.DataFrame, file: IO[bytes], separator: str = ",", header: bool = True) -> None:
    """Write CSV in which no text can run as a spreadsheet's formula."""

    def defused(texts: pl.Series) -> pl.Series:
        if not texts.str.contains(f"^{_FORMULA}").any():
            return texts
        return texts.zip_with(texts.str.contains(_PLAIN_NUMBER), texts.str.replace(f"^({_FORMULA})", "'${1}"))

    textual = pl.String | pl.Categorical | pl.Enum
    columns = [defused(column.cast(pl.String)) if isinstance(column.dtype, textual) else column for column in table]
    names = defused(pl.Series(table.columns, dtype=pl.String))
    try:
        pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(file, separator=separator, include_header=header)
    except pl.exceptions.ComputeError as error:
        raise KnowtraceError(f"This table does not fit in CSV ({error}). Write it as .parquet.") from error


_WRITERS: dict[str, Any] = {
    ".csv": write_csv,
    ".tsv": lambda table, file: write_csv(table, file, "\t"),
    ".parquet": pl.DataFrame.write_parquet,
    ".json": pl.DataFrame.write_json,
    ".jsonl": pl.DataFrame.write_ndjson,
}


def check_ending(path: FilePath) -> str:
    if (ending := Path(path).suffix.lower()) not in _WRITERS:
        raise KnowtraceError(
            f"Cannot tell how to write {printable(str(path))}: the known endings are {listed(_WRITERS)}."
        )
    return ending


def write_table(table: pl.DataFrame, path: FilePath) -> None:
    """Write a table atomically, in the format that the file's ending names."""
    write = _WRITERS[check_ending(path)]
    with replacing(path) as file:
        write(table, file)
