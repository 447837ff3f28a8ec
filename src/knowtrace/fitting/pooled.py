"""The fit of all skills as one, which small skills lean on and unseen skills get."""

import numpy as np

from knowtrace.core.parameters import Parameters
from knowtrace.fitting.job import Job, pulled_toward
from knowtrace.fitting.options import DEFAULT_POOLING
from knowtrace.fitting.winners import Winners
from knowtrace.kernels import ascent
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.climb import bfgs, climb
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.tree import grow_all

TYPICAL = np.array(Parameters(prior=0.5, learn=0.12, forget=0.02, guess=0.3, slip=0.15))
"""What a log with next to no answers is taken to be like."""

SPREAD_STARTS = np.array([
    TYPICAL,
    Parameters(prior=0.15, learn=0.04, forget=0.005, guess=0.45, slip=0.05),
    Parameters(prior=0.85, learn=0.3, forget=0.1, guess=0.1, slip=0.3),
    Parameters(prior=0.3, learn=0.01, forget=0.002, guess=0.12, slip=0.35),
    Parameters(prior=0.8, learn=0.02, forget=0.01, guess=0.6, slip=0.04),
    Parameters(prior=0.2, learn=0.5, forget=0.2, guess=0.3, slip=0.1),
    Parameters(prior=0.05, learn=0.15, forget=0.03, guess=0.08, slip=0.3),
    Parameters(prior=0.6, learn=0.2, forget=0.3, guess=0.65, slip=0.02),
]).T  # fmt: skip
"""[parameter, lane]"""


def pooled_fit(job: Job) -> Floats:
    def of_sample(sample: Sequences) -> Floats:
        # The sample's own noise is far above what a finer tolerance would gain.
        problem = pulled_toward(job.problem([None]), TYPICAL, DEFAULT_POOLING)._replace(tolerance=1e-2, iterations=200)
        winners = Winners(1)
        climb(bfgs, ascent.STATE, sample, grow_all(sample), problem, SPREAD_STARTS[None], winners.collect)
        return winners.parameters[0]

    return job.pooled(of_sample)
