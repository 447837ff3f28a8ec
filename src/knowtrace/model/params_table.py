"""Tables of parameters, out of a model and into one."""

import statistics
from collections.abc import Mapping
from typing import Any

import polars as pl

from knowtrace.core import status
from knowtrace.core.checks import id_text
from knowtrace.core.errors import KnowtraceError, listed
from knowtrace.core.parameters import NAMES, Parameters
from knowtrace.logs.files import open_source
from knowtrace.logs.ids import as_text
from knowtrace.logs.roles import find_column, matching_columns
from knowtrace.model.columns import COLUMNS, Columns, checked_columns


def params_table(columns: Columns) -> pl.DataFrame:
    thin = map(status.is_thin, columns["students"], columns["answers"])
    notes = pl.Series("note", ["thin data" if is_thin else None for is_thin in thin], pl.String)
    table = pl.DataFrame(dict(columns), schema=COLUMNS)
    return table.insert_column(table.get_column_index("status") + 1, notes)


def read_params(table: Any) -> tuple[Columns, str]:
    """The columns of a table of parameters, unchecked, and a name for it."""
    if isinstance(table, Mapping | list):
        try:
            table = pl.DataFrame(table, strict=False, infer_schema_length=None)
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise KnowtraceError(f"The parameters do not form a table: {error}") from None
    source = open_source(table)
    names = {name: find_column(source, name, name) for name in COLUMNS if matching_columns(source, name)}
    if absent := [name for name in ("skill", *NAMES) if name not in names and name != "forget"]:
        raise KnowtraceError(
            f"{source.name} is not a table of parameters: it lacks {listed(absent)}; "
            f"its header holds {listed(source.columns, 12)}."
        )
    read = source.read(list(names.values()))
    texts = pl.DataFrame({name: _cells(read.get_column(column)) for name, column in names.items()})
    texts = texts.filter(~pl.all_horizontal(pl.all().is_null()))
    columns: dict[str, list[Any]] = {"forget": [0.0] * texts.height}
    for column in texts:
        kind = COLUMNS[column.name]
        columns[column.name] = (
            [None if text is None else id_text(text) for text in source.restore(column)]
            if kind is str
            else [_number(text, kind) for text in column]
        )
    return columns, source.name


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise KnowtraceError(f"Column {listed([column.name])} holds {column.dtype} values; it needs text or numbers.")
    return as_text(column)


def _number(text: str | None, kind: type) -> Any:
    """The number that a cell spells; failing that the text, for the checks to report."""
    if text is None:
        return None
    try:
        spelled = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        return (
            int(text.replace(",", ""))
            if kind is int
            else float(spelled[:-1]) / 100
            if text.endswith("%")
            else float(spelled)
        )
    except ValueError:
        return text


def given_fields(columns: Columns, source: str) -> dict[str, Any]:
    """The arguments of `Model` for parameters that were not fitted here. Unseen skills get the medians."""
    checked = checked_columns(columns, source)
    checked["status"] = [value or status.GIVEN for value in checked["status"]]
    pooled = Parameters(*(statistics.median(checked[name]) for name in NAMES))
    return {"columns": checked, "pooled": pooled, "method": "given"}
