"""Runs an iterative method on every skill: small skills side by side, large ones with all threads on each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knowtrace.core.progress import advance_progress
from knowtrace.kernels import ascent
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.lanes import empty_vectors, local_vectors, splat, vectors
from knowtrace.kernels.likelihood import TOTALS, Workspace, sum_blocks, workspace
from knowtrace.kernels.threads import in_threads
from knowtrace.kernels.tree import Forest, is_large

_BLOCKS_PER_TASK = 1


class Problem(NamedTuple):
    """What to maximise for each skill, besides its data, and when to stop."""

    limits: Floats
    """[skill, (LOW, HIGH), parameter]"""
    pseudo: Floats
    """[skill, (hits of each parameter, then misses)]: made-up counts, from pooling and Beta priors."""
    ceiling: float
    tolerance: float
    iterations: int

    def of(self, skills: range) -> "Problem":
        part = slice(skills.start, skills.stop)
        return self._replace(limits=self.limits[part], pseudo=self.pseudo[part])


Method = Callable[[Forest, Problem, Floats, Integers, Floats, Workspace, bool], bool]
"""A kernel shaped like `bfgs`."""


@kernel
def bfgs(
    forest: Forest,
    problem: Problem,
    states: Floats,
    passes: Integers,
    totals: Floats,
    work: Workspace,
    pause: bool,
) -> bool:
    """Climb on each skill. With `pause`, return True whenever the caller is to fill in `totals`."""
    pseudo = local_vectors(10)
    for skill in range(len(states)):
        state, limits = states[skill], problem.limits[skill]
        for i in range(10):
            pseudo[i] = splat(problem.pseudo[skill, i])
        while True:
            if passes[skill] == 0:
                ascent.begin(vectors(state), limits, problem.ceiling)
            elif (
                not ascent.advance(vectors(state), vectors(totals), pseudo, limits, problem.ceiling, problem.tolerance)
                or passes[skill] > problem.iterations
            ):
                break
            passes[skill] += 1
            if pause:
                return True
            sum_blocks(forest, forest.skill_blocks[skill], forest.skill_blocks[skill + 1], state, totals, work)
    return False


def climb(
    method: Method, state_size: int, sequences: Sequences, forests: list[Forest], problem: Problem, starts: Floats,
    collect: Callable[[range, Floats, Integers], object],
) -> None:  # fmt: skip
    """Run `method` from `starts` [skill, parameter, lane]; `collect` gets each batch's final states and passes."""

    def climb_batch(task: tuple[range, Forest]) -> None:
        skills, forest = task
        states, totals = empty_vectors(len(skills), state_size), empty_vectors(TOTALS)
        states[:, ascent.TRIAL : ascent.TRIAL + 5] = starts[skills.start : skills.stop]
        passes = np.zeros(len(skills), np.int64)
        part, work = problem.of(skills), workspace(forest)
        while method(forest, part, states, passes, totals, work, is_large(forest)):
            totals[:] = sum_in_threads(forest, states[0])
        collect(skills, states, passes)
        advance_progress(int(sequences.skill_offsets[skills.stop] - sequences.skill_offsets[skills.start]))

    tasks = list(zip(sequences.batches, forests, strict=True))
    for task in tasks:
        if is_large(task[1]):
            climb_batch(task)
    in_threads(climb_batch, [task for task in tasks if not is_large(task[1])])


def sum_in_threads(forest: Forest, parameters: Floats) -> Floats:
    """One pass over a forest of one skill. The parts are added in a fixed order, whoever computed them."""
    blocks = len(forest.blocks) - 1

    def sum_part(first: int) -> Floats:
        totals = empty_vectors(TOTALS)
        sum_blocks(forest, first, min(first + _BLOCKS_PER_TASK, blocks), parameters, totals, workspace(forest))
        return totals

    parts: Floats = np.sum(in_threads(sum_part, range(0, blocks, _BLOCKS_PER_TASK)), axis=0)
    return parts


def totals_at(sequences: Sequences, forests: list[Forest], parameters: Floats) -> Floats:
    """[skill, TOTALS, lane] from one pass under `parameters` [skill, parameter, lane]."""
    aligned, totals = empty_vectors(len(parameters), 5), empty_vectors(len(parameters), TOTALS)
    aligned[:] = parameters

    def sum_batch(task: tuple[range, Forest]) -> None:
        part, forest = slice(task[0].start, task[0].stop), task[1]
        if is_large(forest):
            totals[part] = sum_in_threads(forest, aligned[part.start])
        else:
            _sum_skills(forest, aligned[part], totals[part], workspace(forest))

    in_threads(sum_batch, list(zip(sequences.batches, forests, strict=True)))
    return totals


@kernel
def _sum_skills(forest: Forest, parameters: Floats, totals: Floats, work: Workspace) -> None:
    for skill in range(len(parameters)):
        first, stop = forest.skill_blocks[skill], forest.skill_blocks[skill + 1]
        sum_blocks(forest, first, stop, parameters[skill], totals[skill], work)
