"""`evaluate`: how well a model predicts a log."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from knowtrace.analysis.metrics import Scored, calibration, scored_entries, scores
from knowtrace.core.parameters import NAMES
from knowtrace.core.reading import ReadOptions
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.codes import numbered
from knowtrace.logs.ids import MISSING, Ids
from knowtrace.logs.log import Log
from knowtrace.model import tracing
from knowtrace.model.filtering import Wanted, trace
from knowtrace.model.model import Model, checked_model


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The first three tables have answers, rmse, accuracy, auc, log_loss, calibration_error, parameters, aic, bic."""

    overall: pl.DataFrame
    """One row."""
    by_skill: pl.DataFrame
    by: pl.DataFrame | None
    """One row for each value of the column named in `by`."""
    calibration: pl.DataFrame
    """low, high, answers, predicted, observed: one row for each tenth of the scale."""

    def __repr__(self) -> str:
        overall = self.overall.row(0, named=True)
        shown = ", ".join(f"{name} {value:.4f}" for name, value in list(overall.items())[1:6] if value is not None)
        return f"Evaluation of {overall['answers']:,} answers: {shown}\nTables: .overall, .by_skill, .by, .calibration"


def evaluate(model: Model, data: Any, by: str | None = None, **options: Unpack[ReadOptions]) -> Evaluation:
    """Score a model's predictions: overall, by skill, and by the column `by`.

    Each answer is scored once, from the student's earlier answers only. A step with several skills counts once
    overall, and once for each of its skills. AIC and BIC are meant for the log that the model was fitted to.
    """
    log = tracing.log_for(checked_model(model), data, options, items=by == "item")
    free = _free_parameters(model, log) * tracing.matched_parameters(model, log)[1]
    chances = tracing.step_means(log, trace(model, log, Wanted.CHANCES).each.p_correct)
    overall = Scored.of(log, chances, scored_entries(log))
    return Evaluation(
        _with_criteria(scores(overall), free.sum(keepdims=True)),
        _table(log, chances, free, log.skills, "skill"),
        None if by is None else _table(log, chances, free, log.ids(by, "by"), str(by)),
        calibration(overall),
    )


def _table(log: Log, chances: Floats, free: Integers, groups: Ids, name: str) -> pl.DataFrame:
    names, codes = groups.names, groups.codes
    if not groups.complete:  # Rows without a value form a last group.
        names, codes = names.extend_constant(None, 1), np.where(codes == MISSING, len(names), codes)
    if groups is not log.skills:  # A group has the parameters of all skills that occur in it.
        owners, skills = np.divmod(numbered(codes * np.int64(len(free)) + log.skills.codes)[1], len(free))
        free = np.bincount(owners, free[skills]).astype(np.int64)
    entries = scored_entries(log, codes)
    table = _with_criteria(scores(Scored.of(log, chances, entries), codes[entries], len(names)), free)
    return table.insert_column(0, names.alias(f"{name}_input" if name in table.columns else name)).filter(
        pl.col("answers") > 0
    )


def _with_criteria(table: pl.DataFrame, parameters: Integers) -> pl.DataFrame:
    deviance, count = 2 * pl.col("log_loss") * pl.col("answers"), pl.Series(parameters)
    return table.with_columns(
        parameters=count, aic=deviance + 2 * count, bic=deviance + pl.col("answers").log() * count
    )


def _free_parameters(model: Model, log: Log) -> Integers:
    """For each of the log's skills, how many parameters were estimated rather than fixed."""
    fixed, skills = model.fit_options.get("fixed", {}), log.skills.names
    forgetting = model.fit_options.get("forgetting", any(model.columns["forget"]))
    free = np.zeros(len(skills), np.int64)
    for name in NAMES:
        if name != "forget" or forgetting:
            free += (
                ~skills.is_in(list(fixed[name])).to_numpy()
                if isinstance(fixed.get(name), Mapping)
                else name not in fixed
            )
    if model.effects:  # Penalised ones count in full, so AIC and BIC are hard on richer models.
        free *= 1 + model.effects.has_ability
        for term in model.effects.terms:
            classes = Counter(term.skills)
            free += len(term.offsets) * np.array([classes[skill] for skill in skills])
    return free
