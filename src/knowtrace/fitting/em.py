"""Baum-Welch: `em` from given or seeded random starts, and `sem` from the spectral estimate."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from knowtrace.core.parameters import Parameters
from knowtrace.core.progress import begin_stage
from knowtrace.fitting.job import Estimates, Job, pulled_toward
from knowtrace.fitting.pooled import pooled_fit
from knowtrace.fitting.spectral import spectral_fit
from knowtrace.fitting.winners import Winners
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.baum_welch import TRACE, baum_welch, state_size
from knowtrace.kernels.climb import climb
from knowtrace.kernels.lanes import WIDTH

_LOWEST_START = Parameters(prior=0.1, learn=0.02, forget=0.001, guess=0.05, slip=0.02)
_HIGHEST_START = Parameters(prior=0.9, learn=0.4, forget=0.1, guess=0.5, slip=0.35)


def estimate(job: Job) -> Estimates:
    given = job.given_starts()
    count = job.options.starts or (1 if given else WIDTH)
    # All skills get the same draws, so that a skill's fit does not depend on which others the log holds.
    draws = np.random.default_rng(job.options.seed).uniform(_LOWEST_START, _HIGHEST_START, (count, 5))
    starts = [np.broadcast_to(draw, (len(job.skills), 5)) for draw in draws]
    return _from_starts(job, [given[0], *starts[1:]] if given else starts)


def estimate_from_spectral(job: Job) -> Estimates:
    start = spectral_fit(job.log.sequences, job.log.forests, job.problem(job.skills), job.options.past)[0]
    start[:, 2] = np.maximum(start[:, 2], _LOWEST_START.forget)  # EM never leaves a value of 0.
    return _from_starts(job, [start])


def _from_starts(job: Job, starts: list[Floats]) -> Estimates:
    pooled = pooled_fit(job)
    problem = pulled_toward(job.problem(job.skills), pooled, job.options.pooling)
    winners = Winners(len(job.skills))
    traces: list[Floats] = [np.empty((0, 2))] * len(job.skills)

    def collect(skills: range, states: Floats, passes: Integers) -> None:
        for index, lane in winners.collect(skills, states, passes):
            trace = states[index, TRACE : TRACE + 2 * passes[index], lane].reshape(-1, 2)
            traces[skills[index]] = trace[~np.isnan(trace[:, 0])]

    begin_stage("Fitting", len(job.log) * -(-len(starts) // WIDTH))
    for lanes in _side_by_side(box.project(problem.limits, problem.ceiling, start)[0] for start in starts):
        climb(baum_welch, state_size(problem.iterations), job.log.sequences, job.log.forests, problem, lanes, collect)

    lengths, values = np.array([len(trace) for trace in traces]), np.concatenate(traces)
    table = pl.DataFrame({
        "skill": job.log.skills.names.gather(np.repeat(np.arange(len(traces)), lengths)),
        "iteration": np.arange(len(values)) - np.repeat(lengths.cumsum() - lengths, lengths),
        "log_likelihood": values[:, 0],
        "objective": values[:, 1],
    })  # fmt: skip
    return winners.estimates(problem, pooled)._replace(details={"trace": table})


def _side_by_side(starts: Iterable[Floats]) -> Iterator[Floats]:
    """[skill, parameter, lane] for each eight starts. Spare lanes repeat a start."""
    remaining = iter(starts)
    while some := [start for _, start in zip(range(WIDTH), remaining, strict=False)]:
        yield np.stack((some * WIDTH)[:WIDTH], axis=2)
