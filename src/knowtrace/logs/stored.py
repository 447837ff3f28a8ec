"""What all files share: decoding, errors, and reading a few columns at a time."""

import codecs
import contextlib
import csv
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import polars as pl

from knowtrace.core.errors import KnowtraceError, printable, quoted
from knowtrace.core.files import file_errors
from knowtrace.logs.ids import categorical
from knowtrace.logs.tables import Added, Source

# What tutors and spreadsheets write. Among more candidates, a short Western text is easily mistaken.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn any failure to read the file `name` into a refusal."""
    try:
        with file_errors(name, "read"):
            yield
    except KnowtraceError:
        raise
    except (
        csv.Error, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:  # fmt: skip
        cause = printable(str(error).strip().partition("\n")[0][:200])
        raise KnowtraceError(
            f"{name} cannot be read as a table ({cause}). If it is cut short or damaged, export or download it again; "
            "in CSV, look for a stray double quote."
        ) from error


def decoded(name: str, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 without a byte order mark, and the encoding that it had."""
    if encoding is None:
        match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
        if match is None:
            raise KnowtraceError(
                f"{name} is not a table, or has an unusual encoding. Give CSV, TSV, Parquet, JSON Lines or xlsx;"
                " name an unusual encoding with --encoding, for example --encoding cp1251 (in Python, encoding=)."
            )
        encoding = match.encoding
        if encoding == "utf_8":
            return content.removeprefix(codecs.BOM_UTF8), "utf-8"
    try:
        return content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), codecs.lookup(encoding).name
    except (LookupError, UnicodeError) as error:
        raise KnowtraceError(
            f"{name} cannot be read with encoding {quoted(encoding)}: {printable(str(error))}."
        ) from None


class StoredSource(Source):
    """A file that Polars scans. With a `path`, it is read again for each request, and must not change meanwhile."""

    def __init__(self, name: str, container: str, scan: pl.LazyFrame, path: Path | None = None) -> None:
        self.name, self.container, self._scan, self._path = name, container, scan, path
        self.columns, self._stamp = scan.collect_schema().names(), self._current_stamp()

    def read(self, columns: Sequence[str], coded: Collection[str] = (), rows: int | None = None) -> pl.DataFrame:
        with reading(self.name):
            if self._current_stamp() != self._stamp:
                raise KnowtraceError(f"{self.name} has changed since it was read. Read it again.")
            schema, wanted = self._scan.collect_schema(), []
            positions = {name: position for position, name in enumerate(schema)}
            for name in columns:
                column = pl.nth(positions[name])
                # Coding while scanning means that the texts are never all in memory.
                wanted.append(column.cast(categorical()) if name in coded and schema[name] == pl.String else column)
            return self._scan.select(wanted).slice(0, rows).collect()

    def with_columns(self, added: Added, ids: Collection[str]) -> Any:
        return self._joined(self.read(self.columns), added)

    def _current_stamp(self) -> tuple[int, int] | None:
        return None if self._path is None else ((status := self._path.stat()).st_size, status.st_mtime_ns)


def as_numbers(table: pl.DataFrame, ids: Collection[str]) -> pl.DataFrame:
    """Columns of text, other than `ids`, as numbers where that loses nothing: no leading zeros, no long digit runs."""

    def converted(texts: pl.Series) -> pl.Series:
        for kind, pattern in (pl.Int64, r"^(0|-?[1-9]\d{0,17})$"), (pl.Float64, r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"):
            if texts.head(100).str.contains(f"(?-u){pattern}").all() and texts.str.contains(f"(?-u){pattern}").all():
                return texts.cast(kind)
        return texts

    return pl.DataFrame(
        [converted(column) if column.dtype == pl.String and column.name not in ids else column for column in table]
    )
