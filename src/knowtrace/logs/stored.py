"""What all files share: decoding, errors, and reading a few columns at a time."""

import codecs
import contextlib
import csv
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import charset_normalizer
import polars as pl

from knowtrace.core.errors import KnowtraceError, printable, quoted
from knowtrace.core.files import file_errors
from knowtrace.logs.tables import Source

# What tutors and spreadsheets write. Among more candidates, a short Western text is easily mistaken.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


LARGE = 1 << 19
"""The rows from which a file is read in parts."""

_ROWS_AT_ONCE = 1 << 17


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

    def __init__(self, name: str, container: str, scan: pl.LazyFrame, path: Path | None, rough_height: int) -> None:
        self.name, self.container, self._scan, self._path = name, container, scan, path
        self._scanned, self._stamp = scan.collect_schema().names(), self._current_stamp()
        self.columns, self.rough_height = list(self._scanned), rough_height

    def read(self, columns: Sequence[str], rows: int | None = None) -> pl.DataFrame:
        with reading(self.name):
            return self._checked(self._query(columns).slice(0, rows).collect(), 0)

    def parts(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        start = 0
        with reading(self.name):
            for part in (
                self._query(columns).collect_batches(chunk_size=_ROWS_AT_ONCE) if self.rough_height > LARGE else ()
            ):
                yield self._checked(part, start)
                start += part.height
        if not start:
            yield self.read(columns)

    def _query(self, columns: Sequence[str]) -> pl.LazyFrame:
        if self._current_stamp() != self._stamp:
            raise KnowtraceError(f"{self.name} has changed since it was read. Read it again.")
        positions = {name: position for position, name in enumerate(self._scanned)}
        return self._scan.select(pl.nth([positions[name] for name in columns]))

    def _checked(self, part: pl.DataFrame, start: int) -> pl.DataFrame:
        return part

    def _current_stamp(self) -> tuple[int, int] | None:
        return None if self._path is None else ((status := self._path.stat()).st_size, status.st_mtime_ns)


def parquet_source(name: str, content: Path | bytes, constants: Mapping[str, str | None] | None = None) -> StoredSource:
    """`constants` are further columns, with one value each."""
    scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
    rows, own = scan.select(pl.len()).collect().item(), scan.collect_schema()
    more = [pl.lit(value, pl.String).alias(key) for key, value in (constants or {}).items() if key not in own]
    path = content if isinstance(content, Path) else None
    return StoredSource(name, "Parquet", scan.with_columns(more) if more else scan, path, rows)
