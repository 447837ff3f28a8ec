"""The consistent spectral estimator: parameters from moments, with no iteration.

The eigenvalues of the observation operator are guess and 1 - slip, and its eigenvectors are the two pure
states. That replaces the search of Falakmasir et al.
"""

import numpy as np

from knowtrace.fitting.job import Estimates, Job
from knowtrace.fitting.representation import all_moments, inside_unit_interval, read_off, represent, settle
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Flags, Floats
from knowtrace.kernels.climb import Problem
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.moments import LEAD_INS, Design, Moments
from knowtrace.kernels.tree import Forest, grow_all


def estimate(job: Job) -> Estimates:
    def of_sample(sample: Sequences) -> Floats:
        return spectral_fit(sample, grow_all(sample), job.problem([None]), job.options.past)[0][0]

    parameters, statuses = spectral_fit(job.log.sequences, job.log.forests, job.problem(job.skills), job.options.past)
    return Estimates(parameters, job.pooled(of_sample), statuses)


def spectral_fit(
    sequences: Sequences, forests: list[Forest], problem: Problem, past: int, rough: bool = False
) -> tuple[Floats, list[str]]:
    moments = all_moments(sequences, forests, Design(past, future=1, padded=False, rough=rough))
    return settle(*extract(moments, problem.limits), moments.positions, sequences, problem)


@np.errstate(all="ignore")  # Unusable skills give NaN, which `settle` replaces.
def extract(moments: Moments, limits: Floats) -> tuple[Floats, Flags]:
    """Estimates that may lie outside the unit interval, and whether each skill's moments were usable."""
    representation = represent(moments)
    right = representation.right
    (a, b), (c, d) = right.transpose(1, 2, 0)
    spread = np.sqrt(((a - d) / 2) ** 2 + b * c)
    unknown, known = (((a + d) / 2 + sign * spread - a) / b for sign in (-1, 1))
    raw = np.column_stack([np.zeros(len(a)), *read_off(representation.transition, right, unknown, known)])

    # The prior is what makes the first answers' mean come out, under the other parameters as they will be used.
    others = inside_unit_interval(raw, moments.positions).clip(limits[:, box.LOW], limits[:, box.HIGH])
    learn, forget, guess, slip = others.T[1:]
    students = moments.firsts.sum(axis=2)
    known_first = (moments.firsts[:, :, 1].sum(axis=1) - guess * students.sum(axis=1)) / (1.0 - slip - guess)
    lasting = (1.0 - learn - forget)[:, None] ** np.arange(LEAD_INS)
    learned = learn[:, None] * (lasting.cumsum(axis=1) - lasting)
    raw[:, 0] = (known_first - (students * learned).sum(axis=1)) / (students * lasting).sum(axis=1)
    return raw, representation.usable
