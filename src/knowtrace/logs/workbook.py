"""Excel workbooks (.xlsx). As in CSV, every cell is read as text."""

import re
import zipfile
from collections.abc import Collection

import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, listed, printable
from knowtrace.logs.frames import PolarsSource
from knowtrace.logs.header import SEARCHED_ROWS, column_names, find_header

MOST_CELLS = 200_000_000


class SheetSource(PolarsSource):
    all_text = True

    def __init__(self, name: str, sheet: str, cells: pl.DataFrame, header: int) -> None:
        table = cells.slice(header + 1).rename(
            dict(zip(cells.columns, column_names(cells.row(header), name), strict=True))
        )
        super().__init__(table, name, f"xlsx, sheet {printable(sheet)}")
        self._rows_above = header + 1

    def place(self, row: int) -> str:
        return super().place(row + self._rows_above)


def open_workbook(
    name: str, content: bytes, archive: zipfile.ZipFile, sheet: str | None, names: Collection[str]
) -> SheetSource:
    """The named sheet, or else the one whose header has the columns looked for."""
    import fastexcel

    for member in archive.namelist():
        if member.startswith("xl/") and member.endswith(".xml") and _area(archive.read(member)) > MOST_CELLS:
            raise KnowtraceError(
                f"{name} has a sheet that spans over {MOST_CELLS:,} cells, which is the limit. Save it as CSV."
            )
    try:
        book = fastexcel.read_excel(content)
        titles = book.sheet_names if sheet is None else [checks.choice("sheet", sheet, book.sheet_names)]
        sheets = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars() for title in titles
        }
    except fastexcel.FastExcelError as error:
        raise ValueError(error) from error
    headers = {
        title: find_header(cells.head(SEARCHED_ROWS).rows(), names) for title, cells in sheets.items() if cells.height
    }
    found = [title for title in headers if headers[title] is not None] or list(headers)
    if not found:
        raise KnowtraceError(f"{name} is empty. It needs a header, and a row for each answer.")
    if len(found) > 1:
        raise KnowtraceError(
            f"{name}: sheets {listed(found)} could each be meant. Choose one with --sheet (in Python, sheet=)."
        )
    return SheetSource(name, found[0], sheets[found[0]], headers[found[0]] or 0)


def _area(xml: bytes) -> int:
    """A bound on rows x columns. A sheet is loaded whole, however few of its cells are filled."""
    columns = next((26**letters for letters in (3, 2) if re.search(rb'c r="[A-Z]{%d}' % letters, xml)), 26)
    last_row = re.match(rb'row r="(\d+)', xml[max(xml.rfind(b'row r="'), 0) :][:40])
    return columns * int(last_row[1]) // 4 if last_row else 0
