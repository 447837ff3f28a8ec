"""Richer models: all skills, classes and ability are fitted together, by penalised maximum likelihood.

Every variable has a normal penalty. A skill's parameters are shares of its box, whose logits are an overall mean
plus the skill's offset, so they are valid as in the plain model; classes and ability then shift their log-odds.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knowtrace.core import status
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.levels import FACTORS
from knowtrace.core.parameters import GUESS, NAMES, SLIP, Parameters
from knowtrace.core.progress import begin_stage
from knowtrace.fitting import auto
from knowtrace.fitting.job import Estimates, Job
from knowtrace.fitting.limits import named_skills
from knowtrace.fitting.options import DEFAULT_POOLING
from knowtrace.fitting.pooled import pooled_fit
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.lanes import WIDTH, empty_vectors
from knowtrace.kernels.lbfgs import maximise
from knowtrace.kernels.richer_gradient import Passes, Point
from knowtrace.model.classes import classes_in
from knowtrace.model.effects import Effects, Term, slot_of

# Standard deviations in log-odds. They were chosen on training folds of four public logs, where scores hardly
# change between half and twice these values.
_SKILL_SPREAD, _LOADING_SPREAD, _CLASS_SPREAD, _DIFFICULTY_SPREAD, _SLOPPINESS_SPREAD = 1.2, 0.15, 1.0, 1.1, 0.55
_LEVELS = np.linspace(-2.3, 2.3, WIDTH)
_GAIN_PER_ANSWER = 1e-5  # Smaller gains do not show in held-out scores.
_TYPICAL_LOADINGS = np.array(Parameters(prior=0.8, learn=0.4, forget=-0.4, guess=0.4, slip=-0.4))
_TYPICAL_DRIFT = 0.01


class Variables(NamedTuple):
    """Views of one flat vector."""

    mean: Floats
    skills: Floats
    loadings: Floats
    skill_loadings: Floats
    drift: Floats
    classes: list[Floats]
    """For each term, [class, direction]."""


def _directions(by: str, parameters: list[str]) -> Floats:
    """[direction, FACTORS]: the independent ways in which a class differs from its skill, one deviation long."""
    unit, rows = np.eye(FACTORS), []
    if "guess" in parameters and "slip" in parameters:  # An item that is easy to guess is also hard to slip on.
        rows = [_DIFFICULTY_SPREAD * (unit[SLIP] - unit[GUESS]), _SLOPPINESS_SPREAD * (unit[SLIP] + unit[GUESS])]
        parameters = [name for name in parameters if name not in ("guess", "slip")]
    return np.array(rows + [_CLASS_SPREAD * unit[slot_of(by, name)] for name in parameters])


def _logit(p: Floats | float) -> Floats:
    return np.log(p / (1.0 - p))


def _share(logit: Floats) -> Floats:
    return box.MARGIN + (1.0 - 2.0 * box.MARGIN) / (1.0 + np.exp(-logit.clip(-40, 40)))


class Objective:
    """The penalised log-likelihood of one job, as a function of one flat vector."""

    def __init__(self, job: Job, pooled: Floats, start: Floats | None) -> None:
        options, count = job.options, len(job.skills)
        self.job, self.problem, self.common = job, job.problem(job.skills), job.problem([None])
        self.terms = options.terms
        self.found = [classes_in(job.log, by, parameters) for by, parameters in self.terms.items()]
        for by, found in zip(self.terms, self.found, strict=True):
            if not found.table.height:
                raise KnowtraceError(
                    f"{job.log.source.name} has no values of {quoted(by)} for a parameter to vary with."
                )
        self.directions = [_directions(by, parameters) for by, parameters in self.terms.items()]
        self.firsts = np.cumsum([1, *(found.table.height for found in self.found)])
        classes = np.zeros((len(job.log), len(self.found)), np.int32)
        for term, found in enumerate(self.found):
            classes[:, term] = np.where(found.codes > 0, found.codes + (self.firsts[term] - 1), 0)
        self.passes = Passes(job.log.timeline, classes, count, int(self.firsts[-1]))

        self.population = empty_vectors(1)
        self.population[0] = np.exp(-0.5 * _LEVELS**2) / np.exp(-0.5 * _LEVELS**2).sum()
        self.shapes = [(1, 5), (count, 5), (1, 5), (count, 5), (1, 1)]
        self.shapes += [(found.table.height, len(d)) for found, d in zip(self.found, self.directions, strict=True)]
        self.ends = np.cumsum([rows * columns for rows, columns in self.shapes]).tolist()

        self.centre, self.precision = np.zeros(self.ends[-1]), np.ones(self.ends[-1])
        centre, precision = self.split(self.centre), self.split(self.precision)
        centre.mean[:] = _logit(box.project(self.common.limits, options.ceiling, pooled[None])[1]).clip(-5, 3)
        centre.loadings[:], centre.drift[:] = _TYPICAL_LOADINGS * options.ability, _logit(_TYPICAL_DRIFT)
        precision.skills[:] = max(options.pooling / DEFAULT_POOLING / _SKILL_SPREAD**2, 1e-3)
        precision.skill_loadings[:], precision.drift[:] = _LOADING_SPREAD**-2, 0.1
        self.start = self.centre.copy()
        if start is not None:
            own = _logit(box.project(self.problem.limits, options.ceiling, start)[1]).clip(-6, 4)
            self.split(self.start).skills[:] = own - centre.mean

    def split(self, x: Floats) -> Variables:
        views = [x[a:b].reshape(shape) for a, b, shape in zip([0, *self.ends], self.ends, self.shapes, strict=False)]
        return Variables(views[0], views[1], views[2], views[3], views[4], views[5:])

    def drift(self, v: Variables) -> float:
        given = self.job.options.drift
        return float(_share(v.drift)[0, 0]) if given is None else given

    def parameters(self, v: Variables) -> Floats:
        return box.from_shares(self.problem.limits, self.problem.ceiling, _share(v.mean + v.skills))

    def offsets(self, v: Variables) -> list[Floats]:
        pairs = zip(v.classes, self.directions, strict=True)
        return [np.einsum("cd,df->cf", own, directions).clip(-20, 20) for own, directions in pairs]

    def _point(self, v: Variables, p: Floats) -> Point:
        odds, loadings = empty_vectors(len(p), 5), (v.loadings + v.skill_loadings).clip(-10, 10)
        odds[:] = (p / np.maximum(1.0 - p, 1e-17))[:, :, None]
        if self.job.options.ability:
            odds *= np.exp(loadings[:, :, None] * _LEVELS)
        factors = np.exp(np.concatenate([np.zeros((1, FACTORS)), *self.offsets(v)]))
        limits, ability = self.problem.limits.reshape(-1, 10), self.job.options.ability
        return Point(odds, limits, factors, self.population, self.drift(v), self.problem.ceiling, ability)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        v, gradient, options = self.split(x), np.zeros(len(x)), self.job.options
        p, by = self.parameters(v), self.split(gradient)
        sums, safe = self.passes.at(self._point(v, p)), p.clip(1e-300, 1.0 - 1e-16)
        hits, misses = self.problem.pseudo[:, :5], self.problem.pseudo[:, 5:]
        by_shares = (sums.by_skill.sum(axis=2) + hits * (1.0 - p) - misses * p) / (safe * (1.0 - safe))
        shares = _share(v.mean + v.skills)
        box.from_shares(self.problem.limits, self.problem.ceiling, shares, by_shares)
        by.skills[:] = by_shares * _share_slope(shares)
        by.mean[:] = by.skills.sum(axis=0)
        if options.ability:
            by.skill_loadings[:] = np.einsum("kpl,l->kp", sums.by_skill, _LEVELS)
            by.loadings[:] = by.skill_loadings.sum(axis=0)
            by.drift[:] = sums.scalars[1] * _share_slope(_share(v.drift)) * (options.drift is None)
        for term, directions in enumerate(self.directions):
            by.classes[term][:] = np.einsum(
                "cf,df->cd", sums.by_class[self.firsts[term] : self.firsts[term + 1]], directions
            )
        pull = self.precision * (x - self.centre)
        priors = (hits * np.log(safe) + misses * np.log1p(-safe)).sum()
        return float(sums.scalars[0] + priors - 0.5 * np.einsum("i,i", pull, x - self.centre)), gradient - pull

    def curvature(self, x: Floats) -> Floats:
        v, diagonal = self.split(x), np.zeros(len(x))
        p, by = self.parameters(v), self.split(diagonal)
        sums = self.passes.at(self._point(v, p), squares=True)
        by.skills[:] = by.skill_loadings[:] = sums.by_skill.sum(axis=2)
        by.skills[:] += (self.problem.pseudo[:, :5] + self.problem.pseudo[:, 5:]) * p * (1.0 - p)
        by.mean[:] = by.loadings[:] = by.skills.sum(axis=0)
        by.drift[:] = len(self.job.log) * self.drift(v) * 0.05
        for term, directions in enumerate(self.directions):
            by.classes[term][:] = np.einsum(
                "cf,df->cd", sums.by_class[self.firsts[term] : self.firsts[term + 1]], directions**2
            )
        return diagonal + np.maximum(self.precision, 0.3)


def _share_slope(share: Floats) -> Floats:
    return (share - box.MARGIN) * (1.0 - box.MARGIN - share) / (1.0 - 2.0 * box.MARGIN)


def estimate(job: Job) -> Estimates:
    options = job.options
    if options.start is None and (options.ability or options.item_effects):
        # A plain fit takes ability and difficulty for knowledge, which makes it a poorer start than the pooled one.
        objective = Objective(job, pooled_fit(job), None)
    else:
        plain = auto.estimate(replace(job, options=replace(options, tolerance=1e-2)))
        objective = Objective(job, plain.pooled, plain.parameters)
    begin_stage("Fitting classes and ability")
    tolerance = options.tolerance or _GAIN_PER_ANSWER * len(job.log)
    x, converged = maximise(objective, objective.curvature, objective.start, options.iterations, tolerance)
    v, problem, common = objective.split(x), objective.problem, objective.common
    parameters, terms = objective.parameters(v), []
    for (by, names), found, offsets in zip(objective.terms.items(), objective.found, objective.offsets(v), strict=True):
        answers = np.bincount(found.codes, minlength=found.table.height + 1)[1:]
        own = {name: offsets[:, slot_of(by, name)].tolist() for name in NAMES if name in names}
        terms.append(Term(by, found.table["skill"].to_list(), found.table["class"].to_list(), answers.tolist(), own))
    loadings, named = (v.loadings + v.skill_loadings).clip(-10, 10).tolist(), named_skills(options)
    effects = Effects(
        terms,
        _LEVELS.tolist() if options.ability else [0.0],
        objective.population[0].tolist() if options.ability else [1.0],
        objective.drift(v) if options.ability else 0.0,
        v.loadings[0].tolist(),
        dict(zip(job.skills, loadings, strict=True)) if options.ability else {},
        common.limits.ravel().tolist(),
        {skill: problem.limits[k].ravel().tolist() for k, skill in enumerate(job.skills) if skill in named},
        options.ceiling,
    )
    edge = np.asarray(box.on_edge(problem.limits, problem.ceiling, parameters).any(axis=1))
    statuses = [(status.ON_BOUND if on else status.CONVERGED) if converged else status.ITERATION_LIMIT for on in edge]
    pooled = box.from_shares(common.limits, common.ceiling, _share(v.mean))[0]
    return Estimates(parameters, pooled, statuses, effects=effects)
