"""What a richer fit maximises: the log-likelihood of all skills together, with a normal penalty on every variable.

A skill's parameters are shares of its box, whose logits are an overall mean plus the skill's offset, so they are
valid as in the plain model. Classes and ability then shift their log-odds.
"""

from typing import NamedTuple

import numpy as np

from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.levels import FACTORS, RESTART
from knowtrace.core.parameters import Parameters
from knowtrace.fitting.job import Job
from knowtrace.fitting.options import DEFAULT_POOLING
from knowtrace.kernels import box
from knowtrace.kernels.ability_passes import AbilityPasses
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.cell_passes import CellPasses
from knowtrace.kernels.derivatives import Gradient, Point
from knowtrace.kernels.lanes import WIDTH, empty_vectors
from knowtrace.model.classes import classes_in
from knowtrace.model.effects import slot_of

LEVELS = np.linspace(-2.3, 2.3, WIDTH)
POPULATION = empty_vectors(1)
POPULATION[0] = np.exp(-0.5 * LEVELS**2) / np.exp(-0.5 * LEVELS**2).sum()

# Standard deviations in log-odds, chosen on training folds of four public logs.
_SKILL_SPREAD, _LOADING_SPREAD, _DIFFICULTY_SPREAD, _SLOPPINESS_SPREAD = 1.2, 0.15, 1.1, 0.55
_SCALES = np.geomspace(0.03, 1.3, 14)
"""What `choose_spreads` may multiply a spread by."""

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
    """For each term, [direction, class]."""


def _directions(parameters: list[str]) -> Floats:
    """[direction, parameter]: the independent ways in which a class differs from its skill, one deviation long."""
    directions = np.eye(len(parameters))
    if parameters[-2:] == ["guess", "slip"]:  # An item that is easy to guess is also hard to slip on.
        directions[-2:, -2:] = [-_DIFFICULTY_SPREAD, _DIFFICULTY_SPREAD], [_SLOPPINESS_SPREAD, _SLOPPINESS_SPREAD]
    return directions


def _logit(p: Floats | float) -> Floats:
    return np.log(p / (1.0 - p))


def share(logit: Floats) -> Floats:
    return box.MARGIN + (1.0 - 2.0 * box.MARGIN) / (1.0 + np.exp(-logit.clip(-40, 40)))


def _share_slope(value: Floats) -> Floats:
    return (value - box.MARGIN) * (1.0 - box.MARGIN - value) / (1.0 - 2.0 * box.MARGIN)


class Objective:
    """A function of one flat vector. Its sums use `einsum`, since those of BLAS depend on the number of threads."""

    def __init__(self, job: Job, pooled: Floats, start: Floats | None) -> None:
        options, count = job.options, len(job.skills)
        self.job, self.problem, self.common = job, job.problem(job.skills), job.problem([None])
        self.found = [classes_in(job.log, by, parameters) for by, parameters in options.terms.items()]
        self.classes, self._places, first = np.zeros((len(job.log), len(self.found)), np.int32), [], 1
        for term, ((by, parameters), found) in enumerate(zip(options.terms.items(), self.found, strict=True)):
            if not found.table.height:
                raise KnowtraceError(
                    f"{job.log.source.name} has no values of {quoted(by)} for a parameter to vary with."
                )
            self.classes[:, term] = np.where(found.codes > 0, found.codes + (first - 1), 0) if term else found.codes
            self._places.append(
                (slice(first, first := first + found.table.height), [slot_of(by, p) for p in parameters])
            )
        self._directions, self._factors = [*map(_directions, options.terms.values())], np.ones((first, FACTORS))
        self._passes = (AbilityPasses if options.ability else CellPasses)(job.log.timeline, self.classes, count, first)

        self._shapes = [(1, 5), (count, 5), (1, 5), (count, 5), (1, 1)]
        self._shapes += [(len(slots), rows.stop - rows.start) for rows, slots in self._places]
        self.ends = np.cumsum([rows * columns for rows, columns in self._shapes]).tolist()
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
        views = [x[a:b].reshape(shape) for a, b, shape in zip([0, *self.ends], self.ends, self._shapes, strict=False)]
        return Variables(views[0], views[1], views[2], views[3], views[4], views[5:])

    def drift(self, v: Variables) -> float:
        given = self.job.options.drift
        return float(share(v.drift)[0, 0]) if given is None else given

    def parameters(self, v: Variables) -> Floats:
        return box.from_shares(self.problem.limits, self.problem.ceiling, share(v.mean + v.skills))

    def loadings(self, v: Variables) -> Floats:
        return (v.loadings + v.skill_loadings).clip(-10, 10)

    def offsets(self, v: Variables) -> list[Floats]:
        """For each term, [parameter, class]."""
        pairs = zip(v.classes, self._directions, strict=True)
        return [np.einsum("dc,dp->pc", own, directions).clip(-20, 20) for own, directions in pairs]

    def _pass(self, v: Variables, by: Variables, squares: bool) -> tuple[Floats, Gradient]:
        """The skills' parameters and the pass's sums. The classes' part of `by` is filled in."""
        p, odds = self.parameters(v), empty_vectors(len(v.skills), 5)
        odds[:] = (p / np.maximum(1.0 - p, 1e-17))[:, :, None]
        if self.job.options.ability:
            odds *= np.exp(self.loadings(v)[:, :, None] * LEVELS)
        for (rows, slots), offsets in zip(self._places, self.offsets(v), strict=True):
            for slot, own in zip(slots, offsets, strict=True):
                self._factors[rows, slot] = np.exp(own)
        limits, ceiling = self.problem.limits.reshape(-1, 10), self.problem.ceiling
        sums = self._passes.at(Point(odds, limits, self._factors, POPULATION, self.drift(v), ceiling), squares)
        for (rows, slots), directions, own in zip(self._places, self._directions, by.classes, strict=True):
            for slot, weights in zip(slots, directions.T ** (1 + squares), strict=True):
                own += weights[:, None] * sums.by_class[rows, slot]
        return p, sums

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        v, by, options = self.split(x), self.split(gradient := np.zeros(len(x))), self.job.options
        p, sums = self._pass(v, by, False)
        hits, misses, safe = self.problem.pseudo[:, :5], self.problem.pseudo[:, 5:], p.clip(1e-300, 1.0 - 1e-16)
        by_shares = (np.einsum("kpl->kp", sums.by_skill) + hits * (1.0 - p) - misses * p) / (safe * (1.0 - safe))
        box.from_shares(self.problem.limits, self.problem.ceiling, shares := share(v.mean + v.skills), by_shares)
        by.skills[:] = by_shares * _share_slope(shares)
        by.mean[:] = by.skills.sum(axis=0)
        if options.ability:
            by.skill_loadings[:] = np.einsum("kpl,l->kp", sums.by_skill, LEVELS)
            by.loadings[:] = by.skill_loadings.sum(axis=0)
            by.drift[:] = sums.scalars[1] * _share_slope(share(v.drift)) * (options.drift is None)
        pull = self.precision * (away := x - self.centre)
        priors = (hits * np.log(safe) + misses * np.log1p(-safe)).sum()
        return float(sums.scalars[0] + priors - 0.5 * np.einsum("i,i", pull, away)), gradient - pull

    def curvature(self, x: Floats) -> Floats:
        """A rough diagonal of minus the Hessian."""
        v, by = self.split(x), self.split(diagonal := np.zeros(len(x)))
        p, sums = self._pass(v, by, True)
        by.skills[:] = by.skill_loadings[:] = sums.by_skill.sum(axis=2)
        by.skills[:] += (self.problem.pseudo[:, :5] + self.problem.pseudo[:, 5:]) * p * (1.0 - p)
        by.mean[:] = by.loadings[:] = by.skills.sum(axis=0)
        by.drift[:] = len(self.job.log) * self.drift(v) * 0.05
        return diagonal + np.maximum(self.precision, 0.3)

    def choose_spreads(self) -> None:
        """Empirical Bayes, from a start at the plain fit: classes that do not differ are pulled all the way in.

        A class with curvature h has a slope of variance h + (h * spread)^2 there. The likeliest spread is taken.
        """
        slopes, bends = self.split(self(self.start)[1]), self.split(self.curvature(self.start) - self.precision)
        for term, precision in enumerate(self.split(self.precision).classes):
            if self._places[term][1] == [RESTART]:  # The plain prior has adapted to first answers, which hides this.
                continue
            sample = slice(None, None, precision.shape[1] // 4000 + 1)
            g, h = slopes.classes[term][:, None, sample], bends.classes[term][:, None, sample]
            widening = 1.0 + h * _SCALES[:, None] ** 2
            evidence = ((g * _SCALES[:, None]) ** 2 / widening - np.log(widening)).sum(axis=2)
            precision[:] = _SCALES[evidence.argmax(axis=1)][:, None] ** -2
