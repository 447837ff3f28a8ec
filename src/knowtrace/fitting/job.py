"""What every method is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from knowtrace.fitting.limits import limits_and_priors
from knowtrace.fitting.options import Options
from knowtrace.fitting.sample import even_ranks, sample_at
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Flags, Floats
from knowtrace.kernels.climb import Problem
from knowtrace.kernels.grouping import Sequences
from knowtrace.logs.log import Log
from knowtrace.model.effects import Effects
from knowtrace.model.filtering import parameters_for


class Estimates(NamedTuple):
    parameters: Floats
    """[skill, parameter]"""
    pooled: Floats
    statuses: list[str]
    log_likelihoods: Floats | None = None
    """None where the method does not come by them anyway."""
    details: Mapping[str, Any] = {}
    effects: Effects | None = None


@dataclass(frozen=True)
class Job:
    log: Log
    options: Options
    sample: Sequences | None = None
    """Where `log` is not the whole log: the whole log's even sample; or else, if known already, `shared`."""
    shared: Floats | None = None

    @cached_property
    def skills(self) -> list[str]:
        return self.log.skills.names.to_list()

    def problem(self, skills: list[str] | list[None]) -> Problem:
        return problem_of(self.options, skills)

    def pooled(self, fit: Callable[[Sequences], Floats]) -> Floats:
        """The parameters of all skills as one, by a method's own way to `fit` a sample."""
        if self.shared is not None:
            return self.shared
        return fit(self.sample or sample_at(self.log, even_ranks(len(self.log.sequences.starts) - 1, len(self.log))))

    def given_starts(self) -> tuple[Floats, Flags] | None:
        """The start model's parameters for each skill, and whether it has that skill."""
        return None if self.options.start is None else parameters_for(self.options.start, self.log.skills.names)


def problem_of(options: Options, skills: list[str] | list[None]) -> Problem:
    """The limits and priors of these skills, without any pooling."""
    return Problem(*limits_and_priors(options, skills), options.ceiling, options.tolerance, options.iterations)


def pulled_toward(problem: Problem, target: Floats, strength: float) -> Problem:
    """Add `strength` made-up events for each free parameter, with `target` as their share of hits."""
    free = np.tile(problem.limits[:, box.LOW] < problem.limits[:, box.HIGH], 2)
    return problem._replace(pseudo=problem.pseudo + strength * np.concatenate([target, 1.0 - target]) * free)
