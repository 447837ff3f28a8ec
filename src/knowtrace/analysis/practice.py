"""What a stopping rule costs: how long students practise, and how many leave too soon or too late."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, listed
from knowtrace.core.findings import reached_without_success
from knowtrace.core.parameters import PRIOR, Parameters
from knowtrace.core.progress import begin_stage
from knowtrace.core.reading import ReadOptions
from knowtrace.kernels.practice import Practice, plan
from knowtrace.model import tracing
from knowtrace.model.filtering import Wanted, parameters_for, trace
from knowtrace.model.model import Model, checked_model
from knowtrace.model.variants import by_level, varied

DEFAULT_CAP, LARGEST_CAP = 50, 5000
_VALUES_AT_ONCE = 1 << 22


def practice(
    model: Model,
    thresholds: Iterable[float] | float | None = None,
    streaks: Iterable[int] | int = (),
    *,
    threshold: float | None = None,
    cap: int = DEFAULT_CAP,
    distribution: bool = False,
) -> pl.DataFrame:
    """For each skill and stopping rule, what happens to students who behave as the model says.

    A richer model is planned on typical items, at each ability level as if the tutor knew it, and then averaged.

    Args:
        model: any model, safe or not.
        thresholds: stop once `mastered` holds at each of these; by default at the model's own.
        streaks: also stop after each of these numbers of right answers in a row.
        threshold: a single threshold.
        cap: the most answers that anyone gives.
        distribution: give instead a row for each number of answers, with the share who stop just then.

    Returns:
        skill, threshold, streak; mean_answers (those still going count as `cap`), median_answers, answers_90
        (by when 90% have stopped); false_mastery (of those who stop, the share who lack the skill);
        over_practice (answers given while already knowing it); still_going (at the cap); and wrong_answers_reach
        (the belief gets to the threshold without a right answer).
    """
    if threshold is not None and thresholds is not None:
        raise KnowtraceError("Give threshold or thresholds, not both.")
    own = checked_model(model).threshold_or(threshold)
    rules: list[tuple[float | None, int | None]] = [
        (checks.threshold(t), None) for t in _many(own if thresholds is None else thresholds)
    ]
    rules += [(None, checks.whole("streaks", n, 1, LARGEST_CAP)) for n in _many(streaks)]
    cap = checks.whole("cap", cap, 1, LARGEST_CAP)
    if not rules:
        raise KnowtraceError("There is no rule to stop by. Give thresholds or streaks.")

    cases = [(skill, levels, *rule) for skill, levels in by_level(model).items() for rule in rules]
    head = pl.DataFrame(
        [(skill, t, n) for skill, _, t, n in cases], {"skill": str, "threshold": float, "streak": int}, orient="row"
    )
    begin_stage("Planning practice")
    goals = head["threshold"].to_numpy(writable=True), head["streak"].fill_null(0).to_numpy(writable=True)
    totals: list[Any] = [0.0] * len(Practice._fields)
    for level, share in enumerate(model.population):
        found = plan(np.array([case[1][level] for case in cases]), np.zeros(len(cases), np.bool_), *goals, cap)
        totals = [total + share * values for total, values in zip(totals, found, strict=True)]
    result = Practice(*totals)
    if distribution:
        case, answer = np.divmod(np.arange(result.stopping.size), cap)
        return head[case].with_columns(
            answers=answer + 1, share=result.stopping.ravel(), so_far=result.stopping.cumsum(axis=1).ravel()
        )
    marks = [t is not None and any(reached_without_success(p, t) for p in levels) for _, levels, t, _ in cases]
    return head.hstack(_summary(result)).with_columns(wrong_answers_reach=pl.Series(marks))


def practice_left(
    model: Model,
    data: Any,
    students: Iterable[Any] | str | None = None,
    *,
    threshold: float | None = None,
    cap: int = DEFAULT_CAP,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """`model.mastery(data)`, for all or some `students`, with the columns of `practice` counted from now on.

    A skill that is mastered has 0 answers left.
    """
    threshold, cap = checked_model(model).threshold_or(threshold), checks.whole("cap", cap, 1, LARGEST_CAP)
    log = tracing.log_for(model, data, options)
    tracing.matched_parameters(model, log)
    if students is not None:
        wanted = [checks.id_text(student) for student in _many(students)]
        if absent := sorted(set(wanted or [""]).difference(log.students.names)):
            raise KnowtraceError(f"{log.source.name} has no student {listed(absent)}.")
        log = log.take(log.students.names.is_in(wanted).to_numpy()[log.students.codes], "other students")
    parameters, seen = parameters_for(model, log.skills.names)
    _, endings, _, states = trace(model, log, Wanted.ENDINGS)
    table, order = tracing.mastery_table(log, endings, seen, threshold)
    codes = log.sequences.skills
    if (effects := model.effects) and states:  # Each student goes on at the level that is likeliest now.
        pairs = zip(log.skills.names, map(Parameters._make, parameters.tolist()), strict=True)
        parameters = np.array([p for skill, own in pairs for p in varied(effects, skill, own, effects.levels)])
        codes = codes * len(effects.levels) + states.weights.argmax(axis=1)[log.sequence_students]
    table = table.with_columns(code=codes[order], ever_right=endings.rights[order] > 0)

    # Students with the same history share one calculation.
    keys = ["code", "known", "ever_right", "mastered"]
    distinct, parts = table.filter(mastered=False).select(keys).unique(), []
    begin_stage("Planning practice")
    for first in range(0, max(distinct.height, 1), _VALUES_AT_ONCE // cap):
        some = distinct.slice(first, _VALUES_AT_ONCE // cap)
        cases, count = parameters[some["code"].to_numpy()], some.height
        cases[:, PRIOR] = some["known"]
        result = plan(
            cases, some["ever_right"].to_numpy(writable=True), np.full(count, threshold), np.zeros(count, np.int64), cap
        )
        parts.append(some.hstack(_summary(result)))
    table = table.join(pl.concat(parts), on=keys, how="left", maintain_order="left").drop("code", "ever_right")
    left = pl.col("mean_answers", "median_answers", "answers_90", "over_practice", "still_going")
    return table.with_columns(pl.when("mastered").then(0).otherwise(left).name.keep())


def _many(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


@np.errstate(invalid="ignore")
def _summary(result: Practice) -> pl.DataFrame:
    cap, so_far = result.stopping.shape[1], result.stopping.cumsum(axis=1)

    def answers_until(share: float) -> pl.Series:
        return pl.Series((so_far < share - 1e-12).sum(axis=1) + 1).replace(cap + 1, None)

    columns = {
        "mean_answers": (result.stopping * np.arange(1, cap + 1)).sum(axis=1) + cap * result.still_going,
        "median_answers": answers_until(0.5),
        "answers_90": answers_until(0.9),
        "false_mastery": result.unready / so_far[:, -1],
        "over_practice": result.over_practice,
        "still_going": result.still_going,
    }
    return pl.DataFrame(columns, nan_to_null=True)
