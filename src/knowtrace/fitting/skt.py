"""Spectral knowledge tracing as Falakmasir et al. describe it: dummy symbols, wide windows, and Figure 3's scan."""

import numpy as np
import polars as pl

from knowtrace.fitting.job import Estimates, Job
from knowtrace.fitting.representation import all_moments, read_off, represent, settle
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.basis import scan
from knowtrace.kernels.climb import Problem
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.moments import BLANK, RIGHT, WRONG, Design, Windows, past_features
from knowtrace.kernels.tree import Forest, grow_all
from knowtrace.model.psr import PSR


def estimate(job: Job) -> Estimates:
    design = Design(job.options.past, job.options.future, padded=True)
    parameters, statuses, learned = _fit(job.log.sequences, job.log.forests, job.problem(job.skills), design)
    pooled = job.pooled(lambda sample: _fit(sample, grow_all(sample), job.problem([None]), design)[0][0])
    return Estimates(parameters, pooled, statuses, details={"psr": dict(zip(job.skills, learned, strict=True))})


@np.errstate(all="ignore")  # Unusable skills give NaN, which `settle` replaces.
def _fit(
    sequences: Sequences, forests: list[Forest], problem: Problem, design: Design
) -> tuple[Floats, list[str], list[PSR]]:
    pasts: dict[int, tuple[Integers, Floats]] = {}

    def keep_pasts(skills: range, windows: Windows) -> None:
        shift = 2 * (design.future + 1)
        for skill, start, stop in zip(skills, windows.skill_starts, windows.skill_starts[1:], strict=False):
            keys, which = np.unique(windows.keys[start:stop] >> shift << shift, return_inverse=True)
            pasts[skill] = keys, np.bincount(which, windows.counts[start:stop]).astype(np.float64)

    moments = all_moments(sequences, forests, design, keep_pasts)
    representation = represent(moments)
    transition, right = representation.transition, representation.right
    learned, points = [], np.empty((sequences.skill_count, 3))
    for skill, operators in enumerate(representation.operators):
        keys, counts = pasts[skill]
        features = past_features(keys, design)
        states = features @ (representation.direction[skill] @ moments.regression[skill])
        initial = states[0]  # The empty past has the least key.
        unknown, known, _ = scan(
            transition[skill], right[skill], states.min(), initial, states.max(), int(counts.sum())
        )
        points[skill] = initial, unknown, known
        letters = np.array(list(".01"))[(features[:, 1::2] + 2 * features[:, 2::2]).astype(int)[:, ::-1]]
        history = np.ascontiguousarray(letters).view(f"U{design.past}").ravel()
        learned.append(
            PSR(
                np.array([1.0, initial]),
                # Whatever the state, the start symbol leads to the initial one.
                {
                    "wrong": operators[WRONG],
                    "right": operators[RIGHT],
                    "start": np.outer([1.0, initial], [1, 0]),
                    "end": operators[BLANK],
                },
                representation.singular_values[skill],
                pl.DataFrame({"history": history, "state": states, "positions": counts.astype(np.int64)}),
                (unknown, known),
            )
        )
    initials, unknowns, knowns = points.T
    raw = np.column_stack([(initials - unknowns) / (knowns - unknowns), *read_off(transition, right, unknowns, knowns)])
    return *settle(raw, representation.usable, moments.positions, sequences, problem), learned
