"""From whatever the user gives to a `Source`: tables, files of any supported kind, streams, or several of these."""

import codecs
import gzip
import io
import os
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from knowtrace.core.errors import KnowtraceError, listed, printable
from knowtrace.logs.decoding import decoded
from knowtrace.logs.frames import PolarsSource, table_source
from knowtrace.logs.joined import JoinedSource
from knowtrace.logs.source import Source
from knowtrace.logs.stored import parquet_source, reading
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
        counts = Counter(paths)
        if twice := [path for path in paths if counts[path] > 1 or any(str(up) in counts for up in Path(path).parents)]:
            raise KnowtraceError(f"{printable(twice[0])} is given twice, which would double its rows.")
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
    visible, met = [], set()
    for place, folders, files in os.walk(folder, followlinks=True):
        if managed := {"_delta_log", ".hoodie"}.intersection(folders):
            raise KnowtraceError(
                f"{name} is a table with a history ({min(managed)}). Export its rows as plain Parquet."
            )
        if (real := os.path.realpath(place)) in met:
            raise KnowtraceError(f"{name} reaches {printable(real)} twice through links, which would double its rows.")
        met.add(real)
        folders[:] = [own for own in folders if not own.startswith((".", "_"))]
        paths = (Path(place, own) for own in files if not own.startswith((".", "_")))
        visible += [
            path.relative_to(folder) for path in paths if path.suffix.lower() == ".parquet" or _is_parquet(path)
        ]
    if not visible:
        raise KnowtraceError(f"{name} is a folder without .parquet files. Give the log's files themselves.")
    parts: list[Source] = []
    for path in sorted(visible, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())):
        levels = (level.split("=", 1) for level in path.parent.parts if "=" in level)
        constants = {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in levels}
        with reading(own := printable(f"{name.rstrip('/')}/{path}")):
            parts.append(parquet_source(own, folder / path, constants))
    return _joined(parts)


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET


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
    try:
        table = (pl.read_json if is_list else pl.read_ndjson)(text, infer_schema_length=None)
    except pl.exceptions.ComputeError as error:
        raise KnowtraceError(
            f"{name} is not valid JSON{' Lines' * (not is_list)} ({printable(str(error)[:200])}). Check that it is "
            "not cut short, and has null for NaN, no trailing commas, and a line feed after each record of JSON Lines."
        ) from None
    return PolarsSource(table, name, "JSON" if is_list else "JSON Lines")


def _joined(parts: list[Source]) -> Source:
    return parts[0] if len(parts) == 1 else JoinedSource(parts)
