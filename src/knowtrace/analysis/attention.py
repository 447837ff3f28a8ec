"""`attention`: the skills that a course team should look at, and why."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Unpack

import polars as pl
from scipy.special import chdtri

from knowtrace.analysis.audit import audit
from knowtrace.analysis.curves import observed_curves
from knowtrace.analysis.practice import practice
from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, listed
from knowtrace.core.findings import CODES, ERROR
from knowtrace.core.fixed_points import highest_belief
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT
from knowtrace.core.reading import ReadOptions
from knowtrace.core.status import is_thin
from knowtrace.logs.log import Log
from knowtrace.model.model import Model, checked_model
from knowtrace.model.tracing import log_for


class Reason(NamedTuple):
    title: str
    advice: str


REASONS = {
    "unsafe": Reason("Unsafe parameters", "Refit or repair these before a tutor relies on them."),
    "out_of_reach": Reason("Mastery is out of reach", "Lower the threshold, or fit without forgetting."),
    "many_stuck": Reason("Many never get there", "Look for a missing prerequisite, or add teaching and easier items."),
    "flat_curve": Reason("No sign of learning", "Check the teaching, and whether the items really share one skill."),
    "over_practice": Reason("Much over-practice", "Let students move on sooner, and give the time to other skills."),
    "already_known": Reason("Known from the start", "Consider a short check in place of practice, or drop the skill."),
    "curve_missed": Reason("The model misses the curve", "Trust its mastery less; the skill may need splitting."),
}
"""Code -> what it is and what to do, gravest first."""

LONG_PRACTICE = 10
_STUCK_SHARE, _STUCK_STUDENTS = 0.1, 5
_PLANNED_ANSWERS, _PLANNED_STUCK = 20, 0.25
_LEAST_GAIN = 0.03
_KNOWN_PRIOR, _KNOWN_RIGHT = 0.85, 0.8
_EXTRA_ANSWERS, _EXTRA_SHARE = 5.0, 0.5
_CURVE_STUDENTS, _CURVE_GAP, _CURVE_CHANCE = 20, 0.05, 0.001


class Evidence(NamedTuple):
    """What a log says about each skill."""

    skills: pl.DataFrame
    """skill, answers, right, extra (answers begun at the threshold), students, mastered, stuck."""
    curves: pl.DataFrame
    """As `observed_curves`."""
    mastery: pl.DataFrame
    """As `Model.mastery`."""


def attention(
    model: Model, data: Any = None, *, threshold: float | None = None, **options: Unpack[ReadOptions]
) -> pl.DataFrame:
    """One row for each skill and reason to look at it: skill, code, size, message and advice.

    The gravest code comes first, and within a code the largest `size`. With `data`, being stuck and over-practice
    are counted in the log; without, they are what the model expects. Thin data is not judged.
    """
    threshold = checked_model(model).threshold_or(threshold)
    log = optional_log(model, data, options)
    return attention_table(model, None if log is None else evidence_from(model, log, threshold), threshold)


def optional_log(model: Model, data: Any, options: Mapping[str, Any]) -> Log | None:
    if data is None and options:
        checks.known_options(options, ReadOptions.__annotations__)
        raise KnowtraceError(f"There is no log to read with {listed(options)}. Give a log, or leave that out.")
    return None if data is None else log_for(model, data, options)


def evidence_from(model: Model, log: Log, threshold: float) -> Evidence:
    correct, done = pl.col("correct"), pl.col("mastered")
    scored = correct != NO_EVIDENCE
    answers = (
        model.predict(log)
        .select("correct", "known_before", code=log.skills.codes)
        .group_by("code")
        .agg(
            answers=scored.sum(),
            right=(correct > 0).sum(),
            extra=(scored & (pl.col("known_before") >= threshold)).sum(),
        )
    )
    answers = answers.with_columns(skill=log.skills.names.gather(answers["code"])).drop("code")
    mastery = model.mastery(log, threshold)
    stuck = ~done & (pl.col("answers") >= LONG_PRACTICE)
    students = mastery.group_by("skill").agg(students=pl.len(), mastered=done.sum(), stuck=stuck.sum())
    return Evidence(answers.join(students, on="skill"), observed_curves(log, model), mastery)


def attention_table(model: Model, evidence: Evidence | None, threshold: float) -> pl.DataFrame:
    findings = audit(model, threshold)
    errors = findings.filter(severity=ERROR).group_by("skill", maintain_order=True).agg("code")
    rows = [
        (skill, "unsafe", float(len(codes)), "; ".join(CODES[code][1] for code in codes).capitalize() + ".")
        for skill, codes in errors.rows()
    ]
    beyond = set(findings.filter(code="mastery_unreachable")["skill"])
    for name, p in model.parameters().items():
        if name in beyond:
            gap = threshold - highest_belief(p, RIGHT)
            rows.append(
                (name, "out_of_reach", gap, f"With forgetting, right answers end {gap:.2g} under the threshold.")
            )
    chances = pl.col("p_correct")
    ends = model.curve_points(LONG_PRACTICE).group_by("skill").agg(first=chances.first(), last=chances.last())
    planned = practice(model, threshold=threshold, cap=_PLANNED_ANSWERS).select("skill", "still_going", "over_practice")
    facts = model.params().select("skill", "prior", "students", "answers").join(ends, "skill").join(planned, "skill")
    seen = {} if evidence is None else evidence.skills.rows_by_key("skill", named=True, unique=True)
    for skill in facts.iter_rows(named=True):
        found = list(_from_log(seen[skill["skill"]])) if skill["skill"] in seen else []
        if not is_thin(skill["students"], skill["answers"]):
            found += [*_from_parameters(skill), *(_from_plan(skill) if evidence is None else ())]
        rows += [(skill["skill"], *reason) for reason in found]
    if evidence is not None:
        rows += _missed_curves(evidence.curves.filter(pl.col("skill").is_in(model.skills)))
    # Where the parameters are at fault, advice on teaching would only mislead.
    rows = [row for row in rows if row[0] not in beyond or row[1] != "many_stuck"]
    unsafe = set(errors["skill"])
    rows = [row for row in rows if row[0] not in unsafe or row[1] in ("unsafe", "already_known")]
    rank = list(REASONS).index
    rows.sort(key=lambda row: (rank(row[1]), -row[2], row[0]))
    columns = {"skill": str, "code": str, "size": float, "message": str, "advice": str}
    return pl.DataFrame([(*row, REASONS[row[1]].advice) for row in rows], columns, orient="row")


def _from_parameters(skill: Mapping[str, Any]) -> Iterator[tuple[str, float, str]]:
    prior, first, last = skill["prior"], skill["first"], skill["last"]
    if prior >= _KNOWN_PRIOR and first >= _KNOWN_RIGHT:
        yield "already_known", prior, f"By the model, {prior:.0%} of students know it before any practice."
    elif last - first < _LEAST_GAIN and first < _KNOWN_RIGHT:
        change = f"{first:.0%} are right at first, and {last:.0%} at answer {LONG_PRACTICE}"
        yield "flat_curve", 1.0 - last, f"By the model, {change}."


def _from_log(counts: Mapping[str, Any]) -> Iterator[tuple[str, float, str]]:
    students, answers, stuck, extra = (counts[name] for name in ("students", "answers", "stuck", "extra"))
    if is_thin(students, answers):
        return
    if stuck >= max(_STUCK_STUDENTS, _STUCK_SHARE * students):
        who = f"{stuck:,} of {students:,} students ({stuck / students:.0%})"
        yield "many_stuck", stuck / students, f"{who} lack mastery after {LONG_PRACTICE} or more answers."
    if extra >= max(_EXTRA_ANSWERS * students, _EXTRA_SHARE * answers):
        each = extra / students
        yield (
            "over_practice",
            each,
            f"{extra / answers:.0%} of answers came after mastery: {each:.0f} for each student.",
        )


def _from_plan(skill: Mapping[str, Any]) -> Iterator[tuple[str, float, str]]:
    stuck, extra = skill["still_going"], skill["over_practice"]
    if stuck >= _PLANNED_STUCK:
        yield "many_stuck", stuck, f"By the model, {stuck:.0%} have not mastered it after {_PLANNED_ANSWERS} answers."
    if extra >= _EXTRA_ANSWERS:
        yield "over_practice", extra, f"By the model, a student gives {extra:.1f} answers while already knowing it."


def _missed_curves(curves: pl.DataFrame) -> Iterator[tuple[str, str, float, str]]:
    """Curves that are off by more than chance explains (Pearson's chi-squared), and by enough to matter."""
    students, predicted = pl.col("students"), pl.col("predicted").clip(1e-6, 1 - 1e-6)
    squares, noise = students * (pl.col("observed") - predicted) ** 2, predicted * (1 - predicted)
    misses = (
        curves.filter(students >= _CURVE_STUDENTS)
        .group_by("skill")
        .agg(
            points=pl.len(), chi=(squares / noise).sum(), gap=((squares - noise).sum() / students.sum()).clip(0).sqrt()
        )
    )
    for skill, points, chi, gap in misses.rows():
        if gap >= _CURVE_GAP and chi > chdtri(points, _CURVE_CHANCE):
            size = f"about {100 * gap:.0f} points"
            yield skill, "curve_missed", gap, f"The share right is {size} off the model's, beyond chance."
