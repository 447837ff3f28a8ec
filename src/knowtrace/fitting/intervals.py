"""95% intervals from the curvature of the log-likelihood, at the cost of one more pass.

Pooling is left out of the curvature, so that an interval is only as narrow as the skill's own data makes it.
"""

import numpy as np

from knowtrace.fitting.job import Job
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Flags, Floats
from knowtrace.kernels.climb import totals_at
from knowtrace.kernels.lanes import WIDTH
from knowtrace.kernels.likelihood import HITS, MISSES

_Z = 1.959963984540054
_WIDEST = 0.5
"""An interval wider than this says that the data does not determine the parameter."""


@np.errstate(all="ignore")
def intervals(job: Job, parameters: Floats) -> tuple[Floats, Floats, Flags]:
    """[skill, parameter] of low ends, high ends, and whether undetermined. Ends are NaN if that, or fixed."""
    problem = job.problem(job.skills)
    free = problem.limits[:, box.LOW] < problem.limits[:, box.HIGH]
    information = _information(job, np.where(free, parameters.clip(1e-6, 1 - 1e-6), parameters), free, problem.pseudo)
    variances = _variances(information, free)
    if (bent := np.isnan(variances).any(axis=1)).any():
        # On a bound the likelihood need not curve down in every direction. Hold what lies on the bound.
        inside = ~box.on_edge(problem.limits[bent], problem.ceiling, parameters[bent])
        variances[bent] = np.where(inside, _variances(information[bent], free[bent] & inside), np.nan)

    # Wilson's interval for a proportion with this variance: skewed as it should be, and inside (0, 1).
    error = np.sqrt(variances).clip(max=0.5)
    typical = parameters.clip(error, 1.0 - error)
    spread = _Z**2 * variances / (typical * (1.0 - typical))
    centre = (parameters + spread / 2) / (1.0 + spread)
    reach = np.sqrt(spread * parameters * (1.0 - parameters) + spread**2 / 4) / (1.0 + spread)
    determined = free & (2 * reach <= _WIDEST)
    low, high = (np.where(determined, end.clip(1e-15, 1 - 1e-15), np.nan) for end in (centre - reach, centre + reach))
    return low, high, free & ~determined


def _information(job: Job, parameters: Floats, free: Flags, priors: Floats) -> Floats:
    """Minus the Hessian, by differences of the exact gradient: lane i moves parameter i, and the last stays put."""
    steps = 1e-5 * parameters * (1.0 - parameters) * free
    points = parameters[:, :, None] + steps[:, :, None] * np.eye(5, WIDTH)
    counts = totals_at(job.log.sequences, job.log.forests, points)[:, :10] + priors[:, :, None]
    gradients = counts[:, HITS : HITS + 5] / points - counts[:, MISSES : MISSES + 5] / (1.0 - points)
    slopes = (gradients[:, :, -1:] - gradients[:, :, :5]) / steps[:, None]
    return np.asarray((slopes + slopes.swapaxes(1, 2)) / 2)


def _variances(information: Floats, free: Flags) -> Floats:
    """The diagonal of each inverse, by sweeping; NaN where the matrix is not positive definite."""
    # The 1 gives a flat direction a variance of 1, and leaves the other directions their own.
    m = np.where(free[:, :, None] & free[:, None], information, 0.0) + np.eye(5)
    for i in range(5):
        pivot = np.where(m[:, i, i] > 0.0, m[:, i, i], np.nan)
        row = m[:, i] / pivot[:, None]
        m -= m[:, :, i, None] * row[:, None]
        m[:, i], m[:, :, i], m[:, i, i] = row, row, -1.0 / pivot
    return np.where(np.isnan(m.sum(axis=(1, 2)))[:, None], np.nan, -m.diagonal(axis1=1, axis2=2))
