"""What the page holds about each skill: a few numbers and sentences, from which it builds the rest on opening."""

from collections import defaultdict
from typing import Any

import polars as pl

from knowtrace.analysis.attention import Evidence
from knowtrace.analysis.audit import audit
from knowtrace.core.parameters import NAMES
from knowtrace.core.status import is_thin
from knowtrace.model.model import Model
from knowtrace.plot import learning

MOST_STUDENTS = 100
_DIGITS = 4


def skill_records(
    model: Model,
    evidence: Evidence | None,
    flagged: pl.DataFrame,
    planned: pl.DataFrame,
    threshold: float,
    student_ids: bool,
) -> list[dict[str, Any]]:
    """The skills that need a look come first, gravest first; then the most practised."""
    table = _figures(model, evidence, planned.filter(threshold=threshold))
    first_flags = flagged.with_row_index("rank").group_by("skill").agg(pl.min("rank"))
    table = table.join(first_flags, "skill", "left", maintain_order="left")
    table = table.sort("rank", "answers", descending=[False, True], nulls_last=True, maintain_order=True)
    reasons = _rows(flagged.select("skill", "code", "message"))
    findings = _rows(audit(model, threshold).select("skill", "severity", "message"))
    costs = _rows(planned.select("skill", "threshold", _rounded("mean_answers", "false_mastery", "still_going")))
    curves = _curves(model, evidence)
    behind = _behind(evidence.mastery) if evidence is not None and student_ids else {}
    figures = ["students", "answers", "right", "mastered", "mean_answers", "thin", *NAMES]
    return [
        {
            "name": (skill := row["skill"]),
            **{name: row[name] for name in figures},
            "intervals": [[row[f"{name}_low"], row[f"{name}_high"]] for name in NAMES],
            "reasons": reasons[skill],
            "findings": findings[skill],
            "costs": costs[skill],
            "curve": curves[skill],
            **behind.get(skill, {}),
        }
        for row in table.with_columns(pl.col(pl.Float64).round(_DIGITS)).iter_rows(named=True)
    ]


def _figures(model: Model, evidence: Evidence | None, planned: pl.DataFrame) -> pl.DataFrame:
    table = model.params().join(planned.select("skill", "mean_answers"), "skill", maintain_order="left")
    table = table.with_columns(thin=pl.Series([is_thin(*row) for row in table["students", "answers"].rows()]))
    if evidence is None:
        return table.with_columns(right=None, mastered=None)
    answers, students = pl.col("answers"), pl.col("students")
    counts = evidence.skills.select(
        "skill", students, answers, (pl.col("right") / answers).fill_nan(None), pl.col("mastered") / students
    )
    table = table.drop("students", "answers").join(counts, "skill", "left", maintain_order="left")
    return table.with_columns(pl.col("students", "answers").fill_null(0))


def _curves(model: Model, evidence: Evidence | None) -> dict[str, dict[str, list[Any]]]:
    """Skill -> column -> values: the observed curve where there is one, and else the expected."""
    tables = [learning.numbered(model.curve_points(learning.USUAL))]
    if evidence is not None:
        tables.append(learning.beside_model(learning.worth_drawing(evidence.curves), model))
    return {
        row.pop("skill"): row
        for table in tables
        for row in table.with_columns(pl.col(pl.Float64).round(3)).group_by("skill").agg(pl.all()).to_dicts()
    }


def _behind(mastery: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """Those who have not mastered a skill, starting with who has tried longest."""
    waiting = mastery.filter(mastered=False).sort("answers", "known", "student", descending=[True, False, False])
    listed = _rows(
        waiting.group_by("skill").head(MOST_STUDENTS).select("skill", "student", "answers", _rounded("known"))
    )
    return {skill: {"behind": listed[skill], "behind_count": n} for skill, n in waiting.group_by("skill").len().rows()}


def _rounded(*names: str) -> pl.Expr:
    return pl.col(*names).round(_DIGITS)


def _rows(table: pl.DataFrame) -> defaultdict[str, list[Any]]:
    return defaultdict(list, table.rows_by_key("skill"))
