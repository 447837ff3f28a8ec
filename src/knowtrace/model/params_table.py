"""Tables of parameters, out of a model and into one."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from knowtrace.core import status
from knowtrace.core.checks import id_text
from knowtrace.core.errors import KnowtraceError, NotAModelError, listed
from knowtrace.core.parameters import NAMES
from knowtrace.logs.files import open_source
from knowtrace.logs.ids import as_text
from knowtrace.logs.roles import find_column, matching_columns
from knowtrace.model.columns import COLUMNS, Columns
from knowtrace.model.other_tools import from_pybkt

_PYBKT_COLUMNS: dict[str, type] = {"skill": str, "param": str, "value": float}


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
    elif "param" in getattr(getattr(table, "index", None), "names", ()):  # pyBKT keeps its labels in the index.
        table = table.reset_index()
    source = open_source(table, {}, [*COLUMNS, *_PYBKT_COLUMNS])
    is_pybkt = all(matching_columns(source, name) for name in _PYBKT_COLUMNS)
    kinds = _PYBKT_COLUMNS if is_pybkt else COLUMNS
    names = {name: find_column(source, name, name) for name in kinds if matching_columns(source, name)}
    if not is_pybkt and (absent := [name for name in ("skill", *NAMES) if name not in names and name != "forget"]):
        raise NotAModelError(
            f"{source.name} is not a model or a table of parameters: it lacks {listed(absent)}; "
            f"its header holds {listed(source.columns, 12)}."
        )
    # Passing over a column called "forgets" or "p_forget" would silently turn forgetting off.
    if (
        not is_pybkt
        and "forget" not in names
        and (near := [name for name in source.columns if "forg" in name.casefold()])
    ):
        raise KnowtraceError(
            f'{source.name} has a column {listed(near)}. If it is the forgetting rate, call it "forget".'
        )
    read = source.read(list(names.values()))
    texts = pl.DataFrame({name: as_text(read.get_column(column)) for name, column in names.items()})
    # OATutor ships a skill whose name is empty, which CSV tells from a blank cell by its quotes.
    unnamed = read.get_column(names["skill"]).cast(pl.String) == ""
    filled = pl.any_horizontal(pl.exclude("skill").is_not_null())
    texts = texts.with_columns(skill=pl.when(filled & unnamed).then(pl.lit("")).otherwise("skill"))
    texts = texts.filter(filled | pl.col("skill").is_not_null())
    columns: dict[str, list[Any]] = {"forget": [0.0] * texts.height}
    for column in texts:
        kind = kinds[column.name]
        columns[column.name] = (
            [None if text is None else id_text(text) for text in source.restore(column)]
            if kind is str
            else [_number(text, kind) for text in column]
        )
    return from_pybkt(columns, source.name) if is_pybkt else columns, source.name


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
