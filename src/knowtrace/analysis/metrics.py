"""Scores of predictions, for any grouping of the answers."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.scoring import ANSWERS, BINS, RIGHTS, error_sums, pairs_won
from knowtrace.logs.log import Log

METRICS = ("rmse", "accuracy", "auc", "log_loss")

Entries: TypeAlias = Integers | Flags | slice
"""What picks some of a log's entries."""


class Scored(NamedTuple):
    """Predictions beside what happened."""

    chances: Floats
    right: Flags

    @classmethod
    def of(cls, log: Log, chances: Floats, entries: Entries) -> "Scored":
        return cls(chances[entries], log.outcomes[entries] == RIGHT)


def scored_entries(log: Log, groups: Integers | None = None, among: Flags | None = None) -> Entries:
    """The entries to score: those with evidence, and of a step's entries only one for each group."""
    scored = log.outcomes != NO_EVIDENCE if among is None else (log.outcomes != NO_EVIDENCE) & among
    if not scored.any():
        raise KnowtraceError(f"{log.source.name} has no right or wrong answers to score.")
    if log.leaders is None:
        return slice(None) if scored.all() else scored
    entries = np.flatnonzero(scored)
    steps = log.leaders[entries]
    return entries[pl.Series(steps if groups is None else steps << 32 | groups[entries]).is_first_distinct().to_numpy()]


@np.errstate(invalid="ignore", divide="ignore")
def scores(scored: Scored, groups: Integers | None = None, count: int = 1) -> pl.DataFrame:
    """A row for each group. A score that does not exist, such as the AUC where all are right, is null."""
    groups = np.empty(0, np.int32) if groups is None else groups.astype(np.int32, copy=False)
    sums, excess = error_sums(*scored, groups, count)
    answers, rights, squares, called, loss = sums.T
    columns = {
        "answers": (sizes := answers.astype(np.int64)),
        "rmse": np.sqrt(squares / answers),
        "accuracy": called / answers,
        "auc": pairs_won(*scored, groups, sizes) / (rights * (answers - rights)),
        "log_loss": loss / answers,
        "calibration_error": np.abs(excess).sum(axis=1) / answers,
    }
    return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns.items()])


def calibration(scored: Scored) -> pl.DataFrame:
    """For each tenth of the scale that has predictions: their mean, and the share that were right."""
    bins = np.empty(len(scored.right), np.int32)
    np.multiply(scored.chances, BINS, out=bins, casting="unsafe")
    sums, excess = error_sums(*scored, bins.clip(max=BINS - 1, out=bins), BINS)
    answers, observed = sums[:, ANSWERS].astype(np.int64), sums[:, RIGHTS]
    predicted = observed + excess.sum(axis=1)
    used = np.flatnonzero(answers)
    return pl.DataFrame({
        "low": used / BINS,
        "high": (used + 1) / BINS,
        "answers": answers[used],
        "predicted": predicted[used] / answers[used],
        "observed": observed[used] / answers[used],
    })  # fmt: skip


def baseline_means(rights: Any, answers: Any) -> Floats:
    """Each skill's share of right answers. One made-up answer at the overall mean keeps it from being certain."""
    return (rights + (rights.sum() + 0.5) / (answers.sum() + 1)) / (answers + 1)
