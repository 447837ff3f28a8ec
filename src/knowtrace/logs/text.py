"""CSV and its kin. Every cell is text: `007` is not `7`."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl

from knowtrace.core.errors import KnowtraceError, counted
from knowtrace.logs.header import SEARCHED_ROWS, column_names, find_header
from knowtrace.logs.roles import plain
from knowtrace.logs.source import MOST_COLUMNS
from knowtrace.logs.stored import StoredSource
from knowtrace.logs.writing import without_guards

LONGEST_LINE, _BLOCK = 1 << 20, 1 << 17

_SEPARATORS = {
    "\t": "TSV",
    ";": "CSV with semicolons",
    "|": "CSV with bars",
    ",": "CSV",
}  # Least likely in a name first.
_HMM_SCALABLE_ROW = re.compile(r"[12.]\t[^\t]+\t[^\t]*\t[^\t]+")
_OVERFLOW = "\0overflow"


class TextSource(StoredSource):
    all_text = True

    def __init__(
        self, name: str, text: bytes, path: Path | None, encoding: str, separator: str | None, names: Collection[str]
    ) -> None:
        """`text` is UTF-8. A UTF-8 file at `path` is scanned instead, and `text` may then be its `excerpt`."""
        if has_lone_returns(text):
            text, path = re.sub(rb"\r+\n|\r", b"\n", text), None
        _check_line_lengths(name, text)
        lines = [line.decode().rstrip("\r\n") for line in itertools.islice(io.BytesIO(text), SEARCHED_ROWS)]
        if not (filled := [i for i, line in enumerate(lines) if line.strip()]):
            raise KnowtraceError(f"{name} is empty. It needs a header, and a row for each answer.")
        header = find_header(
            [
                re.split(f"[{re.escape(separator or ''.join(_SEPARATORS))}]", line, maxsplit=MOST_COLUMNS)
                for line in lines
            ],
            names,
        )
        self.headerless = header is None and all(_HMM_SCALABLE_ROW.fullmatch(lines[i]) for i in filled)
        top = lines[start := filled[0] if header is None else header]
        if "\0" in top:
            raise KnowtraceError(f"{name} is not a table. Give CSV, TSV, Parquet, JSON Lines or xlsx.")

        separator = "\t" if self.headerless else separator or _sniffed(top, name)
        cells = ["correct", "student", "item", "skill"] if self.headerless else _cells(top, separator)
        # These systems never quote, and their cells can hold a lone double quote.
        self._unquoted = separator == "\t" and (self.headerless or "anonstudentid" in map(plain, cells))
        self._spaced, self.decimal_commas = (
            any(re.search(_spaced_quote(separator), line) for line in lines),
            separator == ";",
        )
        self._lines_above = start + (not self.headerless)
        # Polars overlooks a row with too many cells unless every column is read, so one more column catches them.
        scan = pl.scan_csv(
            path or text, has_header=False, skip_lines=self._lines_above, separator=separator, glob=False,
            schema=dict.fromkeys([*column_names(cells, name), _OVERFLOW], pl.String), missing_columns="insert",
            quote_char=None if self._unquoted else '"', raise_if_empty=False, extra_columns="ignore",
        )  # fmt: skip
        size = path.stat().st_size if path else len(text)
        overflow = pl.col(_OVERFLOW).is_not_null()
        if separator == "\t" and not self._unquoted:  # Many writers of TSV never quote, so two stray ones swallow rows.
            overflow |= pl.any_horizontal(pl.all().str.contains(r"\n[^\t\n]*\t[^\t\n]*\t")).fill_null(False)
        container = f"{_SEPARATORS.get(separator, 'text')}, {encoding}"
        super().__init__(
            name,
            container,
            scan.with_columns(overflow),
            path,
            size * len(lines) // (sum(map(len, lines)) + len(lines)),
        )
        self.columns.remove(_OVERFLOW)

        last = text[text.rfind(b"\n") + 1 :].decode()
        if (
            last.strip()
            and last != top
            and last.count('"') % 2 == 0
            and (found := len(_cells(last, separator))) < len(cells)
        ):
            raise KnowtraceError(
                f"{name} seems cut short: it ends within a row, after {counted(found, 'cell')} of {len(cells)}. "
                "Export or download it again; if it is complete, end it with a line break."
            )

    def _query(self, columns: Sequence[str]) -> pl.LazyFrame:
        return super()._query([*columns, _OVERFLOW])

    def _checked(self, part: pl.DataFrame, start: int) -> pl.DataFrame:
        if (overflow := part.drop_in_place(_OVERFLOW)).any():
            raise KnowtraceError(
                f"{self.name}: {self.place(start + overflow.arg_true()[0])} has more cells than the header has names. "
                "A cell that holds the separator or a double quote must be in double quotes."
            )
        return part

    def restore(self, texts: pl.Series) -> pl.Series:
        texts = texts.str.strip_chars_start(" ") if self._spaced else texts
        if (self._unquoted or self._spaced) and (
            wrapped := texts.str.contains(r'^"([^"]|"")*"$')
        ).any():  # As a spreadsheet saves them.
            texts = texts.str.slice(1).str.head(-1).str.replace_all('""', '"').zip_with(wrapped, texts)
        return without_guards(texts)

    def place(self, row: int) -> str:
        """As a spreadsheet would number it."""
        return super().place(row + self._lines_above)


def _spaced_quote(separator: str) -> str:
    """A quoted cell after a space, as people type it. Polars keeps such quotes."""
    mark = re.escape(separator)
    return rf'{mark} +"[^"]+"({mark}|$)'


def has_lone_returns(text: bytes) -> bool:
    return b"\r" in (beginning := text[:LONGEST_LINE]) and beginning.count(b"\r") > beginning.count(b"\r\n")


def excerpt(file: BinaryIO) -> bytes:
    """Whole lines that tell all about a large file's form: its first, its last, and some that are long or not ASCII."""
    blocks: list[bytes] = []
    last = b""
    while block := file.read(_BLOCK):
        rest = file.readline(LONGEST_LINE + 1)
        if not blocks or len(rest) > LONGEST_LINE or (len(blocks) < 32 and not (block.isascii() and rest.isascii())):
            blocks, last = [*blocks, block + rest], b""
        else:
            last = b"" if rest.endswith(b"\n") else block + rest
        if len(rest) > LONGEST_LINE:
            break
    return b"".join([*blocks, last])


def _check_line_lengths(name: str, text: bytes) -> None:
    position = 0
    while len(text) - position > LONGEST_LINE:
        if not (position := text.rfind(b"\n", position, position + LONGEST_LINE + 1) + 1):
            raise KnowtraceError(f"{name} has a line of over 1 MiB, which is the limit. Each answer needs a row.")


def _sniffed(header: str, name: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(header[:2000], "".join(_SEPARATORS)).delimiter
    except csv.Error:
        raise KnowtraceError(
            f"{name} has no header with commas, tabs or semicolons between its names. Give a table with a header; "
            "name another separator with --separator (in Python, separator=)."
        ) from None


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "))
