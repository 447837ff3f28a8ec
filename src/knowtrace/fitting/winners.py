"""The best of an iterative method's starts."""

from collections.abc import Iterator

import numpy as np

from knowtrace.core import status
from knowtrace.fitting.job import Estimates
from knowtrace.kernels import ascent, box
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.climb import Problem


class Winners:
    """Keeps the best lane of each skill, over one or more calls of `climb`."""

    def __init__(self, skill_count: int) -> None:
        self.states = np.full((skill_count, ascent.COMMON), np.nan)

    def collect(self, skills: range, states: Floats, passes: Integers) -> Iterator[tuple[int, int]]:
        """Take in a batch, and give (index in the batch, lane) for each skill that has a new best."""
        objectives, kept = states[:, ascent.OBJECTIVE], self.states[skills.start : skills.stop]
        better = np.flatnonzero(~(objectives.max(axis=1) <= kept[:, ascent.OBJECTIVE]))
        lanes = objectives.argmax(axis=1)[better]
        kept[better] = states[better, : ascent.COMMON, lanes]
        return zip(better, lanes, strict=True)

    @property
    def parameters(self) -> Floats:
        return self.states[:, ascent.BEST : ascent.BEST + 5].copy()

    def estimates(self, problem: Problem, pooled: Floats) -> Estimates:
        edge = box.on_edge(problem.limits, problem.ceiling, self.parameters).any(axis=1)
        endings = np.where(self.states[:, ascent.CONVERGED] > 0, edge, 2).tolist()
        statuses = [(status.CONVERGED, status.ON_BOUND, status.ITERATION_LIMIT)[ending] for ending in endings]
        return Estimates(self.parameters, pooled, statuses, self.states[:, ascent.FIT])
