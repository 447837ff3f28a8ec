"""What the page says about the model as a whole."""

import re
from typing import Any

import polars as pl

from knowtrace.analysis.attention import REASONS, attention_table, evidence_from
from knowtrace.analysis.practice import DEFAULT_CAP, practice
from knowtrace.core.progress import begin_stage
from knowtrace.logs.log import Log
from knowtrace.model.display import headline
from knowtrace.model.model import Model
from knowtrace.plot import learning, quality
from knowtrace.plot.style import Chart, finished
from knowtrace.reporting.scoring import Prediction
from knowtrace.reporting.skills import skill_records


def content(
    model: Model, log: Log | None, scored: Prediction | None, threshold: float, student_ids: bool
) -> dict[str, Any]:
    evidence = None if log is None else evidence_from(model, log, threshold)
    flagged = attention_table(model, evidence, threshold)
    planned = practice(model, quality.usual_thresholds(threshold))
    begin_stage("Writing the report")
    skills = skill_records(model, evidence, flagged, planned, threshold, student_ids)
    places = {skill["name"]: place for place, skill in enumerate(skills)}
    reasons = [
        {
            "code": code,
            **REASONS[code]._asdict(),
            "skills": [(places[k], k, why) for k, why in rows["skill", "message"].rows()],
        }
        for (code,), rows in flagged.group_by("code", maintain_order=True)
    ]
    points = {"name": "points"}
    charts = {
        "practice": quality.practice_chart(planned, threshold),
        "expected": finished(learning.curve_chart(points, learning.MODEL_ALONE, False), "Expected learning curve"),
    }
    if scored is not None:
        charts["calibration"] = quality.calibration_chart(scored.calibration)
        charts["observed"] = finished(learning.curve_chart(points, learning.MODEL_LINES), "Learning curve")
    return {
        "headline": headline(model),
        "imported": model.method == "given",
        "threshold": threshold,
        "cap": DEFAULT_CAP,
        "student_ids": student_ids,
        "forgetting": any(model.params()["forget"]),
        "log": None if log is None else _reading(log, model),
        "scored": scored,
        "reasons": reasons,
        "flagged": flagged["skill"].n_unique(),
        "thin": sum(skill["thin"] for skill in skills),
        "costs": quality.mean_practice(planned).to_dicts(),
        "skills": skills,
        "charts": {name: _untitled(chart) for name, chart in charts.items()},
    }


def _reading(log: Log, model: Model) -> dict[str, Any]:
    names = log.skills.names
    return {
        # The folders are the author's own business, and the page is made to be sent on.
        "name": re.split(r"[/\\]", log.summary.source)[-1],
        "summary": log.summary,
        "students": len(log.students.names),
        "skills": len(names),
        "unseen": names.filter(~names.is_in(pl.Series(model.skills).implode())).to_list(),
    }


def _untitled(chart: Chart) -> dict[str, Any]:
    """The page has headings and captions of its own, which wrap on a phone."""
    return {key: value for key, value in chart.to_dict().items() if key not in ("title", "$schema")}
