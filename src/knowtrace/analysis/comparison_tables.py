"""The result of `compare`, from each fit's predictions on each split."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from knowtrace.analysis.metrics import METRICS, Scored, scores
from knowtrace.analysis.significance import Resampling, interval, paired_t_test
from knowtrace.core.errors import printable
from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.kernels.threads import in_threads


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    overall: pl.DataFrame
    """A row for each fit and the baseline: scores over all held-out answers, their 95% intervals (rmse_low,
    rmse_high, ...), and the seconds spent fitting."""
    by_skill: pl.DataFrame
    """A row for each fit, split and skill: its scores, its parameters, and the answers that trained them."""
    tests: pl.DataFrame
    """For each pair of fits and each metric, `fit` minus `against`: the overall difference with its interval,
    and the paired t-test over the rows of `by_skill`."""
    times: pl.DataFrame
    """A row for each fit and split: train_answers and seconds."""
    disagreement: pl.DataFrame
    """For each pair of fits, the share of held-out pairs of student and skill that only one calls mastered."""
    protocol: str

    def __repr__(self) -> str:
        lines = [
            f"  {printable(row['fit'])}: "
            + ", ".join(f"{name} {row[name]:.4f}" for name in METRICS if row[name] is not None)
            for row in self.overall.iter_rows(named=True)
        ]
        return "\n".join(
            [f"Comparison {self.protocol}", *lines, "Tables: .overall, .by_skill, .tests, .times, .disagreement"]
        )


class Trial(NamedTuple):
    """One fit on one split."""

    scored: Scored
    by_skill: pl.DataFrame
    mastered: Flags | None
    timing: dict[str, Any]


def summarise(trials: Mapping[str, list[Trial]], students: Integers, seed: int, protocol: str) -> Comparison:
    """`students` has the student of each scored answer, split after split."""
    resampling, resampled, overall, by_skill = Resampling(students, seed), {}, {}, {}

    def score(runs: list[Trial]) -> tuple[pl.DataFrame, dict[str, Any]]:
        scored = Scored(*map(np.concatenate, zip(*(run.scored for run in runs), strict=True)))
        return scores(scored), resampling.scores(scored)

    for (name, runs), (together, each) in zip(trials.items(), in_threads(score, [*trials.values()]), strict=True):
        resampled[name], by_skill[name] = each, pl.concat(run.by_skill for run in runs).filter(pl.col("answers") > 0)
        overall[name] = {
            "fit": name,
            **together.row(0, named=True),
            "seconds": sum(run.timing["seconds"] for run in runs),
        }
        for metric in METRICS:
            overall[name][f"{metric}_low"], overall[name][f"{metric}_high"] = interval(resampled[name][metric])

    tests, disagreement = [], []
    for against, name in itertools.combinations(trials, 2):
        pair = {"fit": name, "against": against}
        for metric in METRICS:
            ours, theirs = overall[name][metric], overall[against][metric]
            low, high = interval(resampled[name][metric] - resampled[against][metric])
            whole = {"metric": metric, "difference": None if ours is None else ours - theirs, "low": low, "high": high}
            tests.append(
                pair
                | whole
                | paired_t_test((by_skill[name][metric] - by_skill[against][metric]).drop_nulls().to_numpy())
            )
        if trials[name][0].mastered is not None:
            first, second = (np.concatenate([run.mastered for run in trials[key]]) for key in (name, against))
            disagreement.append(pair | {"pairs": len(first), "share": (first != second).mean()})
    return Comparison(
        pl.DataFrame(list(overall.values())),
        pl.concat(by_skill.values()),
        pl.DataFrame(tests, infer_schema_length=None),
        pl.DataFrame([run.timing for runs in trials.values() for run in runs]),
        pl.DataFrame(disagreement, {"fit": str, "against": str, "pairs": int, "share": float}),
        protocol,
    )
