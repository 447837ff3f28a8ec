"""Tables in files: CSV, TSV and Parquet in; CSV, TSV, Parquet and JSON out."""

import contextlib
import csv
import functools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import polars as pl

from knowtrace.core.errors import KnowtraceError, listed, printable
from knowtrace.core.files import FilePath, file_errors, replacing
from knowtrace.logs.ids import categorical
from knowtrace.logs.tables import Added, Source, table_source

_OVERFLOW = "\0overflow"
_LONGEST_HEADER = 1 << 16
_HEADER = re.compile(rb"((?:[ \t]*+[\r\n])*+)([^\r\n]+\r?\n?)")  # Blank lines, then the first other one.

# A spreadsheet runs a cell that begins like this, unless an apostrophe comes first. Cells that already begin
# with apostrophes get one more, so that reading can always take one off.
_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def open_source(data: object) -> Source:
    return FileSource(data) if isinstance(data, str | os.PathLike) else table_source(data)


class FileSource(Source):
    """A file, read a few columns at a time. Every cell of a text file is text: `007` is not `7`."""

    def __init__(self, path: FilePath) -> None:
        self.name = printable(str(path))
        self._path = Path(path).expanduser().absolute()
        with self._errors():
            if self._path.exists() and not self._path.is_file():
                raise KnowtraceError(f"{self.name} is not a regular file. Give the path of a CSV, TSV or Parquet file.")
            self._stamp = self._current_stamp()
            with self._path.open("rb") as file:
                beginning = file.read(_LONGEST_HEADER)
            self.is_text = not beginning.startswith(b"PAR1")
            self._scan = self._scan_text(beginning) if self.is_text else pl.scan_parquet(self._path, glob=False)
            self.columns = [name for name in self._scan.collect_schema() if name != _OVERFLOW]

    def _scan_text(self, beginning: bytes) -> pl.LazyFrame:
        found = _HEADER.match(beginning.removeprefix(b"\xef\xbb\xbf"))
        if not found:
            raise KnowtraceError(f"{self.name} is empty. It needs a header and a row for each answer.")
        self._blank_lines, header = len(found[1].splitlines()), found[2]
        if b"\0" in header:
            raise csv.Error("it is UTF-16, or not text at all")
        scan = functools.partial(
            pl.scan_csv,
            self._path,
            separator=csv.Sniffer().sniff(header[:4096].decode(errors="ignore"), ",;\t|").delimiter,
            eol_char="\r" if header.endswith(b"\r") else "\n",
            skip_lines=self._blank_lines,
            glob=False,
        )
        # Polars overlooks a row with too many cells unless every column is read, so one more column catches them.
        names = [*scan(infer_schema=False).collect_schema(), _OVERFLOW]
        return scan(
            schema=dict.fromkeys(names, pl.String), missing_columns="insert", has_header=False, skip_rows_after_header=1
        )

    def read(self, columns: Sequence[str], coded: Collection[str] = (), rows: int | None = None) -> pl.DataFrame:
        with self._errors():
            if self._current_stamp() != self._stamp:
                raise KnowtraceError(f"{self.name} has changed since it was read. Read it again.")
            schema, wanted = self._scan.collect_schema(), []
            for name in columns:
                column = pl.nth(self.columns.index(name))
                # Coding while scanning means that the texts are never all in memory.
                wanted.append(column.cast(categorical()) if name in coded and schema[name] == pl.String else column)
            if not self.is_text:
                return self._scan.select(wanted).slice(0, rows).collect()
            table = self._scan.select(*wanted, pl.col(_OVERFLOW).is_not_null()).slice(0, rows).collect()
        if (overflow := table.drop_in_place(_OVERFLOW)).any():
            raise KnowtraceError(
                f"{self.name}: {self.place(overflow.arg_true()[0])} has more cells than the header has names. "
                "A cell that holds the separator must be in double quotes."
            )
        return table

    def restore(self, texts: pl.Series) -> pl.Series:
        return texts.str.replace(f"^'({_FORMULA})", "${1}") if self.is_text else texts

    def with_columns(self, added: Added, ids: Collection[str]) -> Any:
        table = self.read(self.columns)
        if self.is_text:
            texts = map(self.restore, table)
            table = pl.DataFrame([column if column.name in ids else _as_numbers(column) for column in texts])
        return self._joined(table, added)

    def place(self, row: int) -> str:
        """As a spreadsheet would number it."""
        return f"row {row + 2 + self._blank_lines:,}" if self.is_text else super().place(row)

    def _current_stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with file_errors(self.name, "read"):
                yield
        except (csv.Error, pl.exceptions.PolarsError) as error:
            cause = printable(str(error).strip().splitlines()[0][:200])
            raise KnowtraceError(
                f"{self.name} cannot be read as a table ({cause}). It must be Parquet, or text saved as UTF-8 "
                "with a header in its first line and the same number of cells in every row."
            ) from error


def _as_numbers(texts: pl.Series) -> pl.Series:
    """A column of text as numbers, if that loses nothing: no leading zeros, and no more digits than fit."""
    for kind, pattern in (pl.Int64, r"^(0|-?[1-9]\d{0,17})$"), (pl.Float64, r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"):
        if texts.head(100).str.contains(pattern).all() and texts.str.contains(pattern).all():
            return texts.cast(kind)
    return texts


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
