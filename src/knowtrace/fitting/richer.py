"""Richer models: all skills, classes and ability are fitted together."""

from dataclasses import replace

import numpy as np

from knowtrace.core import status
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT
from knowtrace.core.progress import begin_stage
from knowtrace.fitting import auto
from knowtrace.fitting.job import Estimates, Job
from knowtrace.fitting.limits import named_skills
from knowtrace.fitting.objective import LEVELS, POPULATION, Objective, Variables, share
from knowtrace.fitting.pooled import pooled_fit
from knowtrace.kernels import box, richer
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.lbfgs import maximise
from knowtrace.model.effects import Effects, Term
from knowtrace.model.filtering import fresh_states, tables_for

_GAINS_PER_ANSWER = 5e-5, 1e-5
"""Where to stop, near the plain fit and far from it. On training folds, smaller gains did not show in the scores."""


def estimate(job: Job) -> Estimates:
    options = job.options
    # A plain fit takes ability and difficulty for knowledge, which makes it a poorer start than the pooled one.
    far_from_plain = options.ability or {"guess", "slip"} & {*options.by, *["guess"] * options.item_effects}
    if options.start is None and far_from_plain:
        objective = Objective(job, pooled_fit(job), None)
    else:
        plain = auto.estimate(replace(job, options=replace(options, tolerance=1e-2)))
        objective = Objective(job, plain.pooled, plain.parameters)
        if not far_from_plain:
            objective.choose_spreads()
    begin_stage("Fitting classes and ability")
    tolerance = options.tolerance or _GAINS_PER_ANSWER[bool(far_from_plain)] * len(job.log)
    x, converged = maximise(objective, objective.curvature, objective.start, options.iterations, tolerance)

    v, problem, common = objective.split(x), objective.problem, objective.common
    parameters, effects = objective.parameters(v), _effects(objective, v)
    edge = np.asarray(box.on_edge(problem.limits, problem.ceiling, parameters).any(axis=1))
    statuses = [(status.ON_BOUND if on else status.CONVERGED) if converged else status.ITERATION_LIMIT for on in edge]
    pooled = box.from_shares(common.limits, common.ceiling, share(v.mean))[0]
    return Estimates(parameters, pooled, statuses, _log_likelihoods(objective, parameters, effects), effects=effects)


def _effects(objective: Objective, v: Variables) -> Effects:
    job, terms = objective.job, []
    for (by, names), found, offsets in zip(
        job.options.terms.items(), objective.found, objective.offsets(v), strict=True
    ):
        answers = np.bincount(found.codes, minlength=found.table.height + 1)[1:].tolist()
        own = dict(zip(names, offsets.tolist(), strict=True))
        terms.append(Term(by, found.table["skill"].to_list(), found.table["class"].to_list(), answers, own))
    ability, named, limits = job.options.ability, named_skills(job.options), objective.problem.limits
    return Effects(
        terms,
        LEVELS.tolist() if ability else [0.0],
        POPULATION[0].tolist() if ability else [1.0],
        objective.drift(v) if ability else 0.0,
        v.loadings[0].tolist(),
        dict(zip(job.skills, objective.loadings(v).tolist(), strict=True)) if ability else {},
        objective.common.limits.ravel().tolist(),
        {skill: limits[k].ravel().tolist() for k, skill in enumerate(job.skills) if skill in named},
        job.options.ceiling,
    )


def _log_likelihoods(objective: Objective, parameters: Floats, effects: Effects) -> Floats:
    """Of each skill's answers, given the student's earlier ones to any skill."""
    log, tables = objective.job.log, tables_for(effects, objective.job.skills, parameters)
    timeline, states = log.timeline, fresh_states(effects.population, log)
    chances = richer.beliefs(timeline, objective.classes, tables, states).p_correct[timeline.rows]
    given = np.where(timeline.outcomes == RIGHT, chances, 1.0 - chances * (timeline.outcomes != NO_EVIDENCE))
    return np.bincount(timeline.skills, np.log(given.clip(1e-300))).astype(np.float64)
