"""`diff`: what would change if a new model replaced an old one."""

from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from knowtrace.core.errors import counted, listed
from knowtrace.core.parameters import NAMES
from knowtrace.core.reading import ReadOptions
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.model.model import Model, checked_model


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    parameters: pl.DataFrame
    """skill, parameter, old, new, change, beyond_uncertainty: a row for each value that moved, the clearest first.
    The last is null where there is no interval to judge by."""
    skills: pl.DataFrame
    """skill, change: "added" or "removed"."""
    mastery: pl.DataFrame | None
    """student, skill, change ("gained" or "lost"), known_old, known_new. None without data."""

    def __repr__(self) -> str:
        moved = self.parameters.filter(beyond_uncertainty=True)["skill"].unique(maintain_order=True)
        lines = [f"Parameters: {self.parameters.height:,} moved; beyond their uncertainty in {_some(moved, 'skill')}."]
        if unjudged := self.parameters["beyond_uncertainty"].null_count():
            lines[0] += f" {unjudged:,} have no interval to judge by."
        added, removed = (_some(self.skills.filter(change=change)["skill"], "skill") for change in ("added", "removed"))
        lines.append(f"Added: {added}. Removed: {removed}.")
        for change in ("gained", "lost") if self.mastery is not None else ():
            rows = self.mastery.filter(change=change)  # type: ignore[union-attr]
            lines.append(f"Mastery {change}: {rows.height:,}, among {counted(rows['student'].n_unique(), 'student')}.")
        return "\n".join(lines)


def _some(names: pl.Series, noun: str) -> str:
    return counted(len(names), noun) + (f" ({listed(names, 3)})" if len(names) else "")


def diff(
    old_model: Model, new_model: Model, data: Any = None, threshold: float | None = None, **options: Unpack[ReadOptions]
) -> Difference:
    """Which parameters moved, which skills came or went, and, given data, who would gain or lose mastery.

    Each model's own threshold applies, unless one is given.
    """
    old, new = checked_model(old_model, "old_model").params(), checked_model(new_model, "new_model").params()
    skills = pl.concat(
        ours.join(theirs, "skill", "anti", maintain_order="left").select("skill", change=pl.lit(change))
        for ours, theirs, change in ((new, old, "added"), (old, new, "removed"))
    )
    mastery = None
    if data is not None:
        log = log_for_both(old_model, new_model, data, options)
        before, after = old_model.mastery(log, threshold), new_model.mastery(log, threshold)
        change = pl.when("mastered").then(pl.lit("gained")).otherwise(pl.lit("lost"))
        mastery = after.select("student", "skill", change=change, known_old=before["known"], known_new="known")
        mastery = mastery.filter(before["mastered"] != after["mastered"])
    return Difference(_moves(old.join(new, "skill", suffix="_new", maintain_order="left")), skills, mastery)


def log_for_both(old: Model, new: Model, data: Any, options: Any) -> Log:
    items = any(model.effects and "item" in model.effects.columns for model in (old, new))
    return as_log(data, options, new.read_options or old.read_options, items)


def _moves(both: pl.DataFrame) -> pl.DataFrame:
    """A move is beyond uncertainty if it exceeds the two intervals' facing arms, added as independent errors."""
    parts = []
    for name in NAMES:
        old, new = pl.col(name), pl.col(f"{name}_new")
        arms = [
            pl.when(new > old).then(pl.col(f"{name}_high")).otherwise(pl.col(f"{name}_low")) - old,
            pl.when(new > old).then(pl.col(f"{name}_low_new")).otherwise(pl.col(f"{name}_high_new")) - new,
        ]
        # A value that was given or fixed is exact; one that the data does not determine cannot be judged.
        undetermined = pl.any_horizontal(pl.col("undetermined", "undetermined_new").str.contains(name).fill_null(False))
        reach = pl.when(~undetermined & pl.coalesce(arms).is_not_null()).then(
            pl.sum_horizontal(arm**2 for arm in arms).sqrt()
        )
        parts.append(both.select("skill", parameter=pl.lit(name), old=old, new=new, change=new - old, reach=reach))
    clearness = pl.col("change").abs() / pl.col("reach")
    moves = pl.concat(parts).filter(pl.col("change") != 0)
    moves = moves.sort(clearness, pl.col("change").abs(), descending=True, nulls_last=True, maintain_order=True)
    return moves.with_columns(beyond_uncertainty=clearness > 1).drop("reach")
