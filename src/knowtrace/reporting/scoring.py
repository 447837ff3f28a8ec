"""How well a model predicts, on held-out students wherever that can be had."""

from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from knowtrace.analysis import splits
from knowtrace.analysis.metrics import Scored, baseline_means, calibration, scored_entries, scores
from knowtrace.core import progress, status
from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT
from knowtrace.fitting.fit import fit
from knowtrace.logs.log import Log
from knowtrace.model.model import Model

FOLDS = 5
_LARGE_LOG = 1_000_000  # From here on, one fold holds answers enough.

Basis = Literal["folds", "one_fold", "vouched", "training", "unknown"]


class Prediction(NamedTuple):
    basis: Basis
    model: dict[str, Any]
    """A row of `scores`."""
    baseline: dict[str, Any]
    """The same for predicting each skill's share of right answers."""
    calibration: pl.DataFrame


def prediction(model: Model, log: Log, held_out: bool, refit: bool) -> Prediction:
    if not _is_training_log(model, log):
        return _summed_up("vouched" if held_out else "unknown", [_scored(model, log, log)])
    if held_out:
        raise KnowtraceError(
            f"{log.source.name} has just the answers for each skill that the model was fitted to, so it is not "
            "held out. Give another log, or leave held_out out."
        )
    # A fit would not give back parameters that were repaired or imported.
    if refit and model.fit_options and status.REPAIRED not in model.params()["status"]:
        try:
            return _by_refitting(model, log)
        except KnowtraceError:
            pass  # Too few students, or options that name a skill which a fold lacks. The page says "not held out".
    return _summed_up("training", [_scored(model, log, log)])


def _is_training_log(model: Model, log: Log) -> bool:
    """A model keeps no answers, only their number for each skill."""
    fitted = model.params().filter(pl.col("status") != status.KEPT)
    counts = np.bincount(log.skills.codes, log.outcomes != NO_EVIDENCE).tolist()
    return dict(fitted["skill", "answers"].rows()) == dict(zip(log.skills.names, counts, strict=True))


def _by_refitting(model: Model, log: Log) -> Prediction:
    options = {**model.fit_options, "method": model.method, "threshold": model.threshold, "intervals": False}
    folds, parts = 1 if len(log) >= _LARGE_LOG else FOLDS, []
    progress.begin_stage("Scoring on held-out students", folds)
    for split in islice(splits.by_folds(log, FOLDS, 0), folds):
        train, test = log.take(split.train, "held out"), log.take(split.test, "not tested")
        with progress.unwatched():
            parts.append(_scored(fit(train, **options), train, test))
        progress.advance_progress(1)
    return _summed_up("one_fold" if folds == 1 else "folds", parts)


def _scored(model: Model, train: Log, test: Log) -> tuple[Scored, Scored]:
    entries = scored_entries(test)
    ours, plain = (each.predict(test)["p_correct"].to_numpy() for each in (model, _skill_means(train)))
    return Scored.of(test, ours, entries), Scored.of(test, plain, entries)


def _skill_means(log: Log) -> Model:
    """The baseline as a model: where guess and slip add up to 1, the belief has no say in the prediction."""
    rights, answers = (np.bincount(log.skills.codes, x) for x in (log.outcomes == RIGHT, log.outcomes != NO_EVIDENCE))
    means, zeros = baseline_means(rights, answers), np.zeros(len(rights))
    return Model.from_params(
        pl.DataFrame({"skill": log.skills.names, "prior": zeros, "learn": zeros, "guess": means, "slip": 1.0 - means})
    )


def _summed_up(basis: Basis, parts: list[tuple[Scored, Scored]]) -> Prediction:
    ours, plain = (Scored(*map(np.concatenate, zip(*kind, strict=True))) for kind in zip(*parts, strict=True))
    return Prediction(basis, scores(ours).row(0, named=True), scores(plain).row(0, named=True), calibration(ours))
