"""The Spark jobs. They pass the data through Arrow, one part at a time."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, types
from pyspark.sql import functions as sql

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, NoAnswersError
from knowtrace.core.reading import ReadOptions
from knowtrace.fitting.fit import completed, fit_job
from knowtrace.fitting.job import Job
from knowtrace.fitting.limits import check_named_skills, limits_and_priors
from knowtrace.fitting.options import OPTION_NAMES, Options, checked_options
from knowtrace.fitting.sample import even_ranks, sample_at
from knowtrace.kernels.grouping import Sequences
from knowtrace.logs.frames import PolarsSource
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.logs.roles import find_column
from knowtrace.logs.source import Added
from knowtrace.model import tracing
from knowtrace.model.columns import COLUMNS
from knowtrace.model.model import Model, checked_model
from knowtrace.spark.plan import NAME, PART, ROW, Plan, column, plan_for

_ADDED = {"p_correct": np.float64, "known_before": np.float64, "known_after": np.float64, "seen": np.bool_}


def fit(data: DataFrame, **options: Any) -> Model:
    """As `knowtrace.fit`, with the same result. It needs an order, and refuses by, ability and item_effects.

    Besides each skill's parameters, only an even sample of right and wrong answers, without ids, is collected.
    """
    checks.known_options(options, [*OPTION_NAMES, *ReadOptions.__annotations__])
    chosen = checked_options({name: value for name, value in options.items() if name in OPTION_NAMES})
    for name in "by", "ability", "item_effects":
        if getattr(chosen, name):
            raise KnowtraceError(f"{name} fits all skills together, which Spark cannot share out. Use knowtrace.fit.")
    limits_and_priors(chosen, [None])
    reading = {name: value for name, value in options.items() if name not in OPTION_NAMES}
    plan = plan_for(data, reading, chosen.start.read_options if chosen.start else {})
    if chosen.start:
        tracing.matched_skills(chosen.start, plan.skills, NAME)
    check_named_skills(chosen, [*plan.skills, *(chosen.start.skills if chosen.start and chosen.keep_skills else ())])
    wanted = dict.fromkeys([*plan.roles.values(), ROW, PART])
    dealt = plan.data.select(*map(column, wanted)).where(column(PART).isNotNull()).repartition(PART).persist()
    try:
        plan = plan._replace(data=dealt)
        template = _pooled_model(plan, chosen)
        shared = np.array(template.pooled)
        parts = _each_part(plan, lambda _, log: fit_job(Job(log, chosen, shared=shared)).columns).values()
    finally:
        dealt.unpersist()
    columns = {name: [value for part in parts for value in part[name]] for name in COLUMNS}
    return completed(replace(template, columns=columns, read_options=plan.given, details={}), chosen, NAME)


def _pooled_model(plan: Plan, options: Options) -> Model:
    """A model whose pooled parameters come from just the sample that one machine would take."""
    sizes = _each_part(plan, lambda _, log: [len(log.sequences.starts) - 1, len(log)])
    if not sizes:
        raise KnowtraceError(f"{NAME} holds no answers: each row lacks a student, an outcome or an order.")
    ranks = even_ranks(*np.sum(list(sizes.values()), axis=0).tolist())
    firsts = dict(zip(sizes, np.cumsum([0, *(count for count, _ in sizes.values())]).tolist(), strict=False))

    def own_sample(part: int, log: Log) -> list[list[int]]:
        own = ranks - firsts[part]
        sample = sample_at(log, own[(own >= 0) & (own < sizes[part][0])])
        return [sample.outcomes.tolist(), np.diff(sample.starts).tolist()]

    outcomes, lengths = (np.concatenate(lists) for lists in zip(*_each_part(plan, own_sample).values(), strict=True))
    starts, rows = np.append(0, lengths.cumsum()).astype(np.int64), np.zeros(len(outcomes), np.int32)
    sample = Sequences(outcomes.astype(np.int8), rows, starts, np.array([0, len(ranks)]))
    stand_in = as_log(pl.DataFrame({"student": [0], "skill": "any", "correct": max(outcomes.max(), 0)}), {})
    return fit_job(Job(stand_in, options, sample))


def _read_part(table: pa.Table, options: Mapping[str, Any], items: bool = False) -> Log | None:
    os.environ.setdefault("KNOWTRACE_THREADS", "1")  # Spark gives each task one core.
    try:
        return as_log(table, options, items=items)
    except NoAnswersError:
        return None


def _apply(data: DataFrame, run: Callable[[pa.Table], pa.Table], schema: Any) -> DataFrame:
    """`run` on each part, with its rows in order. Spark cannot pass on a column with a dot in its name."""
    names = data.columns
    safe = data.toDF(*(name if name == PART else f"c{index}" for index, name in enumerate(names)))
    return safe.groupBy(PART).applyInArrow(lambda table: run(table.rename_columns(names).sort_by(ROW)), schema)


def _each_part(plan: Plan, work: Callable[[int, Log], Any]) -> dict[int, Any]:
    """Part -> what `work` makes of its log, in the parts' order. A refusal on an executor is raised here."""
    options = plan.options

    def run(table: pa.Table) -> pa.Table:
        part, result, refusal = table[PART][0].as_py(), None, None
        try:
            if log := _read_part(table, options):
                result = json.dumps(work(part, log))
        except KnowtraceError as error:
            refusal = str(error)
        texts = {"result": pa.array([result], pa.string()), "refusal": pa.array([refusal], pa.string())}
        return pa.table({"part": [part], **texts})

    rows = _apply(plan.data, run, "part long, result string, refusal string").collect()
    for row in (rows := sorted(rows, key=lambda row: row.part)):
        if row.refusal:
            raise KnowtraceError(f"{NAME}, in the rows of some skills: {row.refusal}")
    return {row.part: json.loads(row.result) for row in rows if row.result}


def predict(model: Model, data: DataFrame, **options: Unpack[ReadOptions]) -> DataFrame:
    """As `Model.predict`: every row, in any order, with four columns added. A model with ability is refused."""
    if (effects := checked_model(model).effects) and effects.has_ability:
        raise KnowtraceError(
            "ability ties a student's skills together, which Spark cannot share out. Use model.predict."
        )
    plan = plan_for(data, options, model.read_options)
    tracing.matched_skills(model, plan.skills, NAME)
    header, reading = PolarsSource(pl.DataFrame(schema=data.columns), NAME), plan.options
    for name in set(effects.columns if effects else ()) - {"student", "skill", "item"}:
        find_column(header, name, "by")
    nothing: dict[str, Any] = {name: np.empty(0, kind) for name, kind in _ADDED.items()}
    dropped, renamed = header.clashes(Added(nothing))
    dealt = plan.data.drop(*dropped).withColumnsRenamed(renamed)
    fields = [types.StructField(name, types.BooleanType() if name == "seen" else types.DoubleType()) for name in _ADDED]
    schema = types.StructType([*dealt.drop(PART, ROW).schema, *fields])

    def run(table: pa.Table) -> pa.Table:
        table = table.drop_columns([PART, ROW])
        if log := _read_part(table, reading, items=effects is not None):
            added = log.for_source(tracing.predictions(model, log, whole=False))
        else:
            added = Added(nothing, np.empty(0, np.int32), len(table))
        for values in added.series():
            table = table.append_column(values.name, values.to_arrow())
        return table

    # Rows without a skill could be too many for one task, so they are spread over parts of their own.
    part = sql.coalesce(column(PART), -1 - column(ROW) % 997)
    return _apply(dealt.withColumn(PART, part), run, schema)
