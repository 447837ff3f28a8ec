"""Files that Polars scans, a few columns and some rows at a time."""

import contextlib
import csv
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from knowtrace.core.errors import KnowtraceError, printable
from knowtrace.core.files import file_errors
from knowtrace.logs.source import Source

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
