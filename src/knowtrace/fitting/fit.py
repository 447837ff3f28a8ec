"""`fit`: from data and options to a `Model`."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from knowtrace.core import checks, status
from knowtrace.core.errors import KnowtraceError, listed
from knowtrace.core.parameters import DEFAULT_THRESHOLD, NAMES, NO_EVIDENCE, Parameters
from knowtrace.core.progress import begin_stage
from knowtrace.core.reading import ReadOptions
from knowtrace.fitting import auto, em, grid, richer, skt, spectral
from knowtrace.fitting import intervals as uncertainty
from knowtrace.fitting.job import Estimates, Job, problem_of
from knowtrace.fitting.limits import check_named_skills, limits_and_priors
from knowtrace.fitting.options import OPTION_NAMES, Options, checked_options
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.climb import totals_at
from knowtrace.kernels.likelihood import LOG_LIKELIHOOD
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.model.columns import COLUMNS, INTERVALS, with_parameters
from knowtrace.model.model import Model
from knowtrace.model.tracing import matched_parameters

_ESTIMATORS: dict[str, Callable[[Job], Estimates]] = {
    "auto": auto.estimate,
    "em": em.estimate,
    "spectral": spectral.estimate,
    "skt": skt.estimate,
    "sem": em.estimate_from_spectral,
    "grid": grid.estimate,
}

_PYBKT_OPTIONS = {
    "forgets": "use forgetting=True",
    "multigs": 'use by={"guess": COLUMN, "slip": COLUMN}',
    "multilearn": 'use by={"learn": COLUMN}',
    "multipair": 'use by={"learn": "pair:COLUMN"}',
    "multiprior": 'use by={"prior": COLUMN}, or by={"prior": "first:correct"}',
    "num_fits": 'the default fit needs none; method="em" takes starts',
    "defaults": "name the columns with student=, skill=, correct= and order=",
    "skills": "filter the table first",
}


def fit(
    data: Any,
    *,
    method: str = "auto",
    forgetting: bool = False,
    threshold: float = DEFAULT_THRESHOLD,
    constraints: str = "valid",
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    beta_priors: Mapping[str, Any] | None = None,
    pooling: float | None = None,
    start: Model | None = None,
    by: Mapping[str, str] | None = None,
    ability: bool = False,
    item_effects: bool = False,
    drift: float | None = None,
    keep_skills: bool = False,
    iterations: int | None = None,
    tolerance: float | None = None,
    intervals: bool | None = None,
    starts: int | None = None,
    seed: int | None = None,
    past: int | None = None,
    future: int | None = None,
    **read_options: Unpack[ReadOptions],
) -> Model:
    """Fit each skill's BKT parameters.

    Args:
        data: a path, a pandas, Polars or Arrow table, or a `Log`.
        method: "auto", "em", "spectral", "skt", "sem" or "grid". An option that it cannot use is refused.
        forgetting: also estimate `forget`. "spectral" and "skt" always do.
        threshold: the belief that counts as mastery. Wrong answers alone never reach it.
        constraints: "valid", "half" (also guess and slip under 0.5) or "none".
        bounds: such as `{"guess": (0, 0.3)}`, or by skill, `{"guess": {"fractions": (0, 0.3)}}`.
        fixed: such as `{"slip": 0.1}`, or by skill.
        beta_priors: such as `{"learn": (2, 8)}`, or by skill.
        pooling: the pull toward the fit of all skills, in made-up answers; 0 gives maximum likelihood.
        start: a model to start from. Its way of reading a log is used again.
        by: parameters that vary with a column, such as `{"guess": "template"}`. Besides a column's name, it takes
            "previous:COLUMN", "pair:COLUMN" (the previous value and this one) and, for the prior, "first:correct".
        ability: give each student a general ability, which is inferred as they answer.
        item_effects: give each item a difficulty.
        drift: the chance that a student's ability changes after an answer. It is estimated unless given.
        keep_skills: keep those skills of `start` that the data lacks.
        iterations: the most steps for one skill.
        tolerance: stop when a step gains less log-likelihood than this.
        intervals: False skips the 95% intervals, which "auto", "em" and "sem" give.
        starts, seed: how many random starts "em" takes, and their seed.
        past, future: the spectral methods' windows, in answers.
        read_options: as for `read_log`.
    """
    arguments = locals()
    for name in sorted(read_options.keys() & _PYBKT_OPTIONS.keys()):
        raise KnowtraceError(f"{name} is pyBKT's option. Here, {_PYBKT_OPTIONS[name]}.")
    checks.known_options(read_options, [*OPTION_NAMES, *ReadOptions.__annotations__])
    options = checked_options({name: arguments[name] for name in OPTION_NAMES})
    return fit_log(log_to_fit(data, options, read_options), options)


def log_to_fit(data: Any, options: Options, read_options: Mapping[str, Any]) -> Log:
    """Read the data, and check that the options suit it."""
    limits_and_priors(options, [None])  # Refuses a contradiction before the wait for a large file.
    log = as_log(data, read_options, options.start.read_options if options.start else None, options.needs_items)
    _warn_of_dropped_options(options)
    kept = options.start.skills if options.start and options.keep_skills else ()
    check_named_skills(options, [*log.skills.names.to_list(), *kept])
    return log


def _warn_of_dropped_options(options: Options) -> None:
    if start := options.start:
        names = "forgetting", "by", "ability", "item_effects", "bounds", "fixed"
        dropped = [name for name in names if start.fit_options.get(name) and not getattr(options, name)]
        if dropped := dropped + ["threshold"] * (options.threshold == DEFAULT_THRESHOLD != start.threshold):
            logging.getLogger("knowtrace").warning(
                "The start model was fitted with %s, and this fit is not. Give each again to keep it.",
                listed(dropped, 7),
            )


def fit_log(log: Log, options: Options) -> Model:
    if options.start:
        matched_parameters(options.start, log)
    return completed(fit_job(Job(log, options)), options, log.source.name)


def completed(model: Model, options: Options, source: str) -> Model:
    """The last steps, which need all skills."""
    if not any(model.columns["answers"]):
        raise KnowtraceError(f"{source} holds no right or wrong answers, only practice without evidence (-1).")
    return _with_kept_skills(model, options.start, options) if options.start and options.keep_skills else model


def fit_job(job: Job) -> Model:
    begin_stage("Grouping")
    log, options, sequences = job.log, job.options, job.log.sequences
    answers = np.diff(sequences.skill_offsets) - sequences.count_by_skill(NO_EVIDENCE)
    estimate = richer.estimate if options.is_richer else _ESTIMATORS[options.method]
    parameters, pooled, statuses, log_likelihoods, details, effects = estimate(job)
    if log_likelihoods is None:
        log_likelihoods = totals_at(sequences, log.forests, parameters[:, :, None])[:, LOG_LIKELIHOOD, 0]
    if len(impossible := np.flatnonzero(~np.isfinite(log_likelihoods))):
        raise KnowtraceError(
            f"The values of 0 or 1 in fixed or bounds make the answers to {listed(job.skills[k] for k in impossible)} "
            "impossible. Move them a little way inside, such as 0.001."
        )
    for skill in np.flatnonzero(answers == 0):
        statuses[skill] = status.NO_EVIDENCE

    columns = {
        "skill": job.skills,
        **dict(zip(NAMES, parameters.T.tolist(), strict=True)),
        "students": np.diff(sequences.skill_starts).tolist(),
        "answers": answers.tolist(),
        "log_likelihood": log_likelihoods.tolist(),
        "status": statuses,
        **_interval_columns(job, parameters),
    }
    return Model(
        columns,
        Parameters(*pooled.tolist()),
        options.threshold,
        options.method,
        options.record(),
        dict(log.options),
        details,
        effects,
    )


_NAME_LISTS = [", ".join(name for i, name in enumerate(NAMES) if bits >> i & 1) or None for bits in range(32)]


def _interval_columns(job: Job, parameters: Floats) -> dict[str, list[Any]]:
    if not job.options.intervals:
        return {name: [None] * len(parameters) for name in ["undetermined", *INTERVALS]}
    low, high, undetermined = uncertainty.intervals(job, parameters)
    ends = np.stack([low.T, high.T], axis=1).reshape(len(INTERVALS), -1)
    return {
        "undetermined": [_NAME_LISTS[bits] for bits in (undetermined @ (1 << np.arange(5))).tolist()],
        **dict(zip(INTERVALS, np.where(np.isnan(ends), np.array(None), ends).tolist(), strict=True)),
    }


def _with_kept_skills(model: Model, start: Model, options: Options) -> Model:
    """Add the start's other skills, moved only where this fit's options rule their parameters out."""
    fitted = set(model.skills)
    rows = [row for row, skill in enumerate(start.skills) if skill not in fitted]
    kept: dict[str, Any] = {name: [start.columns[name][row] for row in rows] for name in COLUMNS} | {
        "status": [status.KEPT] * len(rows)
    }
    problem, old = problem_of(options, kept["skill"]), np.array([kept[name] for name in NAMES]).T
    moved = box.project(problem.limits, problem.ceiling, old)[0]
    far = np.flatnonzero(np.abs(moved - old).max(axis=1) > 1e-12).tolist()
    kept = with_parameters(kept, {row: Parameters(*moved[row].tolist()) for row in far}, status.KEPT)
    effects = model.effects and start.effects and model.effects.with_skills_of(start.effects, set(kept["skill"]))
    columns = {name: [*model.columns[name], *kept[name]] for name in COLUMNS}
    return replace(model, columns=columns, effects=effects or model.effects)
