"""The default method: penalised maximum likelihood, by BFGS from several starts. It uses no random numbers."""

import numpy as np

from knowtrace.core.progress import begin_stage
from knowtrace.fitting.job import Estimates, Job, pulled_toward
from knowtrace.fitting.pooled import SPREAD_STARTS, pooled_fit
from knowtrace.fitting.spectral import spectral_fit
from knowtrace.fitting.winners import Winners
from knowtrace.kernels import ascent
from knowtrace.kernels.climb import bfgs, climb

_SPECTRAL_PAST = 4  # Enough for a start, at a fraction of the work of the usual 10.


def estimate(job: Job) -> Estimates:
    sequences, forests, problem = job.log.sequences, job.log.forests, job.problem(job.skills)
    starts = np.tile(SPREAD_STARTS, (len(job.skills), 1, 1))
    pooled = pooled_fit(job)
    starts[:, :, -1] = spectral_fit(sequences, forests, problem, _SPECTRAL_PAST, rough=True)[0]
    starts[:, :, 0], problem = pooled, pulled_toward(problem, pooled, job.options.pooling)
    if given := job.given_starts():
        parameters, seen = given
        starts[seen, :, 0] = parameters[seen]

    begin_stage("Fitting", len(job.log))
    winners = Winners(len(job.skills))
    climb(bfgs, ascent.STATE, sequences, forests, problem, starts, winners.collect)
    return winners.estimates(problem, pooled)
