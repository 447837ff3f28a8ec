"""From whatever the user gives to a `Source`: tables, files of any supported kind, streams, or several of these."""

import codecs
import gzip
import io
import os
import re
import sys
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, listed, printable, quoted
from knowtrace.logs.ids import as_text
from knowtrace.logs.stored import decoded, parquet_source, reading
from knowtrace.logs.tables import PolarsSource, Source, table_source
from knowtrace.logs.text import TextSource, excerpt, has_lone_returns
from knowtrace.logs.workbook import open_workbook

MOST_UNPACKED, MOST_EXPANSION, ALWAYS_UNPACKED = 16 << 30, 200, 64 << 20

_PARQUET, _GZIP, _ZIP = b"PAR1", b"\x1f\x8b", b"PK\x03\x04"
_JSON = re.compile(rb'\s*(\{\s*"|\[\s*\{)')
_MODEL = re.compile(rb'\s*(SolverId\t|\{\s*"format":\s*"knowtrace-model"|\{\s*"[^"]*":\s*\{\s*"prob)')
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson", ".json")


def open_source(data: Any, options: Mapping[str, Any], names: Collection[str]) -> Source:
    """`names` are the column names to look for, in finding a header that has other rows above it."""
    if isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping | list | tuple):
        paths = [os.path.realpath(part) for part in data if isinstance(part, str | os.PathLike)]
        if len(set(paths)) < len(paths):
            raise KnowtraceError(
                f"{printable(max(paths, key=paths.count))} is given twice, which would double its rows."
            )
        return _joined([open_source(part, options, names) for part in data])
    if isinstance(data, str) and data == "-":
        data = sys.stdin.buffer
    if isinstance(data, io.IOBase):
        with reading(name := "Standard input" if data is getattr(sys.stdin, "buffer", None) else "The stream"):
            content = data.read()
            return _open_content(name, content.encode() if isinstance(content, str) else content, None, options, names)
    if not isinstance(data, str | os.PathLike):
        return table_source(data)

    with reading(name := printable(os.fspath(data))):
        path = Path(data).expanduser().absolute()
        if path.is_dir():
            return _open_folder(name, path)
        with path.open("rb") as file:
            if not path.is_file():  # A pipe can be read only once.
                return _open_content(name, b"" if path.is_char_device() else file.read(), None, options, names)
            if (beginning := file.read(1 << 16)).startswith(_PARQUET):
                return parquet_source(name, path)
            packed = beginning.startswith((_GZIP, _ZIP)) or b"\0" in beginning
            if len(beginning) == 1 << 16 and not (packed or _JSON.match(beginning.removeprefix(codecs.BOM_UTF8))):
                file.seek(0)
                text, encoding = decoded(name, excerpt(file), options.get("encoding"))
                if encoding == "utf-8" and not has_lone_returns(text) and not _MODEL.match(text):
                    return TextSource(name, text, path, encoding, options.get("separator"), names)
        return _open_content(name, path.read_bytes(), path, options, names)


def _open_folder(name: str, folder: Path) -> Source:
    """Its Parquet files in the order of their names, with a column for each level of folders such as `skill=x`."""
    found = (path.relative_to(folder) for path in folder.rglob("*.parquet") if path.is_file())
    visible = [path for path in found if not any(part.startswith((".", "_")) for part in path.parts)]
    if not visible:
        raise KnowtraceError(f"{name} is a folder without .parquet files. Give the log's files themselves.")
    parts: list[Source] = []
    for path in sorted(visible, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())):
        levels = (level.split("=", 1) for level in path.parent.parts if "=" in level)
        constants = {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in levels}
        with reading(own := printable(f"{name.rstrip('/')}/{path}")):
            parts.append(parquet_source(own, folder / path, constants))
    return _joined(parts)


def _open_content(
    name: str, content: bytes, path: Path | None, options: Mapping[str, Any], names: Collection[str]
) -> Source:
    if content.startswith(_GZIP):
        content, path = _unpacked(name, gzip.GzipFile(fileobj=io.BytesIO(content)), len(content)), None  # type: ignore[arg-type]
    if not content.startswith(_ZIP):
        return _open_unpacked(name, content, path, options, names)

    archive = zipfile.ZipFile(io.BytesIO(content))
    _check_unpacked_size(name, sum(member.file_size for member in archive.infolist()), len(content))
    if "xl/workbook.xml" in archive.namelist():
        return open_workbook(name, content, archive, options.get("sheet"), names)
    members = [member for member in sorted(archive.namelist()) if _is_table(PurePosixPath(member))]
    if not members:
        raise KnowtraceError(
            f"{name} holds no file that ends in {listed(_TABLE_ENDINGS, 9)}. Unpack it, and give the log."
        )
    return _joined(
        [
            _open_unpacked(f"{name}/{printable(member)}", archive.read(member), None, options, names)
            for member in members
        ]
    )


def _is_table(member: PurePosixPath) -> bool:
    return member.suffix.lower() in _TABLE_ENDINGS and not member.name.lower().startswith((".", "readme", "licen"))


def _unpacked(name: str, stream: IO[bytes], packed: int) -> bytes:
    content = io.BytesIO()
    while content.write(stream.read(1 << 24)):
        _check_unpacked_size(name, content.tell(), packed)
    return content.getvalue()


def _check_unpacked_size(name: str, size: int, packed: int) -> None:
    if size > min(max(MOST_EXPANSION * packed, ALWAYS_UNPACKED), MOST_UNPACKED):
        raise KnowtraceError(
            f"{name} unpacks to over {MOST_EXPANSION} times its size, or over {MOST_UNPACKED >> 30} GiB, which is the "
            "limit. If it really is a log, unpack it first."
        )


def _open_unpacked(
    name: str, content: bytes, path: Path | None, options: Mapping[str, Any], names: Collection[str]
) -> Source:
    if content.startswith(_PARQUET):
        return parquet_source(name, content)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise KnowtraceError(f"{name} is an old or password-protected Office file. Save it as plain .xlsx, or as CSV.")
    text, encoding = decoded(name, content, options.get("encoding"))
    if _MODEL.match(text):
        raise KnowtraceError(f"{name} is a model file, not a log. Where a command takes both, the model comes first.")
    if not (found := _JSON.match(text)):
        return TextSource(name, text, path if text is content else None, encoding, options.get("separator"), names)
    is_list = found[1].startswith(b"[")
    table = (pl.read_json if is_list else pl.read_ndjson)(text, infer_schema_length=None)
    return PolarsSource(table, name, "JSON" if is_list else "JSON Lines")


def _joined(parts: list[Source]) -> Source:
    return parts[0] if len(parts) == 1 else JoinedSource(parts)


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
        """Under the first source's names, and as text where the sources differ in a column's type."""
        owns = [[names[column.strip().casefold()] for column in columns] for names in self._names]
        kinds = zip(*(part.read(own, 0).dtypes for part, own in zip(self._parts, owns, strict=True)), strict=True)
        mixed = [any(kind != found[0] for kind in found) for found in kinds]
        for index, (source, own) in enumerate(zip(self._parts, owns, strict=True)):
            height = 0
            for table in source.parts(own) if rows is None else [source.read(own, rows)]:
                cells = (source.restore(column) if column.dtype == pl.String else column for column in table)
                yield pl.DataFrame({n: as_text(c) if m else c for n, c, m in zip(columns, cells, mixed, strict=True)})
                height += table.height
            self._heights[index] = height if rows is None else self._heights[index]

    def place(self, row: int) -> str:
        index = int(np.searchsorted(np.cumsum(self._heights), row, side="right"))
        return f"{self._parts[index].place(row - sum(self._heights[:index]))} of {self._parts[index].name}"
