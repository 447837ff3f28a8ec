"""A richer model as arrays, and its filter: `core.levels`, stepped through every student's timeline."""

from typing import NamedTuple

import numpy as np

from knowtrace.core.levels import FACTORS, known_overall, observe, reweigh
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.filtering import Beliefs
from knowtrace.kernels.threads import batches, in_threads
from knowtrace.kernels.timeline import Timeline


class Tables(NamedTuple):
    odds: Floats
    """[skill, level x parameter]"""
    limits: Floats
    """[skill, five lows and five highs]"""
    factors: Floats
    """[class, FACTORS]. Class 0 stands for none, and is all ones."""
    population: Floats
    """[level]: a new student's weights."""
    drift: float
    ceiling: float


class States(NamedTuple):
    """What the filter starts from, and leaves."""

    beliefs: Floats
    """[sequence, level x (known, unknown, parked)]"""
    fresh: Flags
    """[sequence]: whether it has yet to begin."""
    weights: Floats
    """[student, level]"""


@inner
def combine(factors: Floats, classes: Integers, entry: int, combined: Floats) -> None:
    for slot in range(FACTORS):
        combined[slot] = 1.0
        for term in range(classes.shape[1]):
            combined[slot] *= factors[classes[entry, term], slot]


def beliefs(timeline: Timeline, classes: Integers, tables: Tables, states: States) -> Beliefs:
    """`classes` is [answer, term], in the timeline's order."""
    each = Beliefs(*np.empty((3, len(timeline.rows))))

    def filter_batch(students: range) -> None:
        scratch = np.empty(FACTORS), np.zeros(len(tables.population))
        _filter(timeline, classes, tables, students.start, students.stop, states, each, *scratch)

    in_threads(filter_batch, batches(timeline.starts))
    return each


@kernel
def _filter(
    timeline: Timeline, classes: Integers, tables: Tables, first: int, stop: int, states: States, each: Beliefs,
    factors: Floats, chances: Floats,
) -> None:  # fmt: skip
    for student in range(first, stop):
        weights = states.weights[student]
        for i in range(timeline.starts[student], timeline.starts[student + 1]):
            skill, sequence, row = timeline.skills[i], timeline.sequences[i], timeline.rows[i]
            combine(tables.factors, classes, i, factors)
            each.p_correct[row], each.known_before[row] = observe(
                states.beliefs[sequence], states.fresh[sequence], timeline.outcomes[i], tables.odds[skill], factors,
                tables.limits[skill], tables.ceiling, weights, chances,
            )  # fmt: skip
            states.fresh[sequence] = False
            size = timeline.step_sizes[i]
            if size:
                reweigh(weights, chances, size, timeline.outcomes[i], tables.population, tables.drift)
                for j in range(i + 1 - size, i + 1):
                    each.known_after[timeline.rows[j]] = known_overall(states.beliefs[timeline.sequences[j]], weights)
