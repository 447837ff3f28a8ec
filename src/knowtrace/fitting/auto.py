"""The default method: penalised maximum likelihood, by BFGS from several starts. It uses no random numbers."""

import numpy as np

from knowtrace.core.progress import begin_stage
from knowtrace.fitting.job import Estimates, Job, Winners, pulled_toward
from knowtrace.fitting.pooled import SPREAD_STARTS, pooled_fit
from knowtrace.fitting.spectral import spectral_fit
from knowtrace.kernels import ascent
from knowtrace.kernels.climb import bfgs, climb

_SPECTRAL_PAST = 4  # Enough for a start, at a fraction of the work of the usual 10.


def estimate(job: Job) -> Estimates:
    pooled = pooled_fit(job)
    problem = pulled_toward(job.problem(job.skills), pooled, job.options.pooling)
    starts = np.tile(SPREAD_STARTS, (len(job.skills), 1, 1))
    starts[:, :, 0] = pooled
    starts[:, :, -1] = spectral_fit(job.log.sequences, job.log.forests, problem, _SPECTRAL_PAST)[0]
    if given := job.given_starts():
        parameters, seen = given
        starts[seen, :, 0] = parameters[seen]

    begin_stage("Fitting", len(job.log))
    winners = Winners(len(job.skills))
    climb(bfgs, ascent.STATE, job.log.sequences, job.log.forests, problem, starts, winners.collect)
    return winners.estimates(problem, pooled)
