"""How a Spark DataFrame is read and dealt out. Only its distinct skills and outcomes come to the driver."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.kernels.arrays import Integers
from knowtrace.logs.formats import find_layout
from knowtrace.logs.frames import PolarsSource
from knowtrace.logs.ids import encode
from knowtrace.logs.options import checked_read_options, recalled_options
from knowtrace.logs.outcomes import NO_OUTCOME, read_outcomes
from knowtrace.logs.roles import plain

NAME = "The Spark DataFrame"
PART, ROW = "knowtrace_part", "knowtrace_row"
_ROWS_IN_A_PART, _MOST_OUTCOMES = 5_000_000, 1_000_000


class Plan(NamedTuple):
    data: DataFrame
    """With PART, which is null for a row without a skill, and ROW. A part is a run of the skills, in their order."""
    skills: pl.Series
    roles: dict[str, str]
    given: dict[str, Any]
    """The options as a model should remember them."""
    options: dict[str, Any]
    """Those that leave an executor, which sees only some skills, nothing to decide."""


class _Distinct(PolarsSource):
    def place(self, row: int) -> str:
        return "some rows"


def column(name: str) -> Any:
    """A column by its plain name, dots and all."""
    return sql.col("`" + name.replace("`", "``") + "`")


def plan_for(data: DataFrame, options: Mapping[str, Any], remembered: Mapping[str, Any]) -> Plan:
    if not hasattr(data, "sparkSession"):
        raise KnowtraceError(f"Expected a Spark DataFrame, not {quoted(type(data).__name__)}. Use knowtrace itself.")
    header, given = (
        PolarsSource(pl.DataFrame(schema=list(dict.fromkeys(data.columns))), NAME),
        checked_read_options(options),
    )
    given = recalled_options(checked_read_options(remembered), given, header) | given
    layout = find_layout(header, given, given.get("attempts") == "first")
    roles = {role: columns[0] for role, columns in layout.roles.items()}
    if "order" not in roles or ("order" not in given and plain(roles["order"]) == "time"):
        raise KnowtraceError(f"{NAME} has no order of its own. Name a column of numbers or times with order=.")
    if len({name.casefold() for name in data.columns}) < len(data.columns):
        raise KnowtraceError(f"{NAME} has two columns whose names differ at most in case. Rename or drop one.")
    if data.schema[roles["order"]].dataType.typeName() == "string":  # Only the whole column could settle its format.
        raise KnowtraceError(
            f"{NAME}: column {quoted(roles['order'])} gives the order, but is text. Cast it to a number or a time."
        )
    nested = data.schema[roles["skill"]].dataType.typeName() in ("array", "map", "struct")
    for unsupported, what in (
        (layout.format not in ("plain table", "pyBKT"), f"a raw {layout.format} export"),
        (layout.skill_separator or nested, "several skills in one cell"),
        ("step" in roles, "steps, which tie skills together; step=False ignores them"),
    ):
        if unsupported:
            raise KnowtraceError(f"On Spark, a row is one answer to one skill, so it does not take {what}.")

    meanings = {"outcomes": _meanings(data, roles["correct"], given), "pass_mark": None}
    counts = data.groupBy(column(roles["skill"]).alias("name")).count().toArrow()
    skills = encode(pl.Series(roles["skill"], counts["name"]))
    if not len(skills.names):
        raise KnowtraceError(f"{NAME} holds no answers with a skill.")
    named = skills.codes >= 0
    parts = _parts(np.bincount(skills.codes[named], counts["count"].to_numpy()[named]), data)[skills.codes[named]]
    places = counts.filter(named).select(["name"]).append_column(PART, [parts]).rename_columns([f"{PART}_of", PART])
    dealt = data.withColumn(ROW, sql.monotonically_increasing_id()).join(
        sql.broadcast(data.sparkSession.createDataFrame(places)), column(roles["skill"]) == column(f"{PART}_of"), "left"
    )
    return Plan(dealt.drop(f"{PART}_of"), skills.names, roles, given, given | roles | meanings | {"step": False})


def _meanings(data: DataFrame, name: str, given: Mapping[str, Any]) -> dict[str, int]:
    """What is ambiguous shows only in the whole column: a single skill may well hold nothing but 1 and -1."""
    distinct = pl.DataFrame(data.select(column(name)).distinct().limit(_MOST_OUTCOMES + 1).toArrow())
    if distinct.height > _MOST_OUTCOMES:
        raise KnowtraceError(
            f"{NAME}: column {quoted(name)} has over {_MOST_OUTCOMES:,} values. Turn them into 1 and 0."
        )
    values = encode(distinct.to_series())
    outcomes = read_outcomes(values, _Distinct(distinct, NAME), name, given).tolist()
    return {text: outcome for text, outcome in zip(values.texts(), outcomes, strict=True) if outcome != NO_OUTCOME}


def _parts(sizes: Any, data: DataFrame) -> Integers:
    """Each skill's part: enough of them to keep the cluster busy, and none larger than its largest skill needs."""
    wanted = str(data.sparkSession.conf.get("spark.sql.shuffle.partitions"))
    size = min(sizes.sum() / (int(wanted) if wanted.isdecimal() else 200), _ROWS_IN_A_PART)
    return ((sizes.cumsum() - sizes) // size).astype(np.int64)
