"""Scores of predictions, for any grouping of the answers."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.grouping import sort_by_code
from knowtrace.kernels.ranking import pairs_won
from knowtrace.logs.log import Log

METRICS = ("rmse", "accuracy", "auc", "log_loss")
BINS = 10


class Scored(NamedTuple):
    """Predictions beside what happened."""

    chances: Floats
    right: Flags

    @classmethod
    def of(cls, log: Log, chances: Floats, entries: Integers) -> "Scored":
        return cls(chances[entries], log.outcomes[entries] == RIGHT)

    def losses(self) -> tuple[Floats, Flags, Floats]:
        """Each answer's squared error, whether it was called correctly, and its log loss."""
        given = np.where(self.right, self.chances, 1.0 - self.chances)
        return (1.0 - given) ** 2, (self.chances >= 0.5) == self.right, -np.log(given.clip(np.finfo(float).eps))

    def bins(self) -> Integers:
        return (self.chances * BINS).clip(max=BINS - 1).astype(np.int64)


def scored_entries(log: Log, groups: Integers | None = None, among: Flags | None = None) -> Integers:
    """The entries to score: those with evidence, and of a step's entries only one for each group."""
    scored = log.outcomes != NO_EVIDENCE
    entries = np.flatnonzero(scored if among is None else scored & among)
    if not len(entries):
        raise KnowtraceError(f"{log.source.name} has no right or wrong answers to score.")
    if log.leaders is None:
        return entries
    steps = log.leaders[entries]
    return entries[pl.Series(steps if groups is None else steps << 32 | groups[entries]).is_first_distinct().to_numpy()]


@np.errstate(invalid="ignore", divide="ignore")
def scores(scored: Scored, groups: Integers | None = None, count: int = 1) -> pl.DataFrame:
    """A row for each group. A score that does not exist, such as the AUC where all are right, is null."""
    groups = np.zeros(len(scored.right), np.int32) if groups is None else groups.astype(np.int32, copy=False)
    order, offsets = sort_by_code(groups, count)
    answers = np.diff(offsets)
    squared, called, loss, rights = (np.bincount(groups, values, count) for values in (*scored.losses(), scored.right))
    excess = np.bincount(groups * np.int64(BINS) + scored.bins(), scored.chances - scored.right, count * BINS)
    columns = {
        "answers": answers,
        "rmse": np.sqrt(squared / answers),
        "accuracy": called / answers,
        "auc": pairs_won(scored.chances[order], scored.right[order], offsets) / (rights * (answers - rights)),
        "log_loss": loss / answers,
        "calibration_error": np.abs(excess).reshape(count, BINS).sum(axis=1) / answers,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def calibration(scored: Scored) -> pl.DataFrame:
    """For each tenth of the scale that has predictions: their mean, and the share that were right."""
    bins = scored.bins()
    answers, predicted, observed = (np.bincount(bins, values, BINS) for values in (None, *scored))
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
