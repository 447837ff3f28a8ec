"""Each student's answers in order, across skills: what a model with ability steps through."""

from typing import NamedTuple

import numpy as np

from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.grouping import Sequences, group


class Timeline(NamedTuple):
    """All but `starts` have one value for each answer."""

    starts: Integers
    """Where each student begins, and where the last one ends."""
    rows: Integers
    """Where each answer stood before grouping."""
    outcomes: Integers
    skills: Integers
    sequences: Integers
    gaps: Integers
    """How far back the student's previous answer to this skill lies; 0 for the first."""
    step_sizes: Integers
    """On the last answer of a step, how many it has; otherwise 0."""


def timeline_of(
    sequences: Sequences, students: Integers, student_count: int, keys: Integers | None, leaders: Integers | None
) -> Timeline:
    """`students`, `keys` and `leaders` are in the order before grouping. A step's answers must share a key."""
    size = len(students)
    by_student = group(np.zeros(size, np.int32), students, sequences.outcomes, keys, (1, student_count))
    rows, places = by_student.rows, np.empty(size, np.int32)
    places[rows] = np.arange(size, dtype=np.int32)
    places = places[sequences.rows]

    def moved(values: Integers) -> Integers:
        result = np.empty(size, values.dtype)
        result[places] = values
        return result

    gaps, step_sizes = np.ediff1d(places, to_begin=np.int32(0)), np.full(size, leaders is None, np.int32)
    gaps[sequences.starts[:-1]] = 0
    if leaders is not None:
        ends = np.flatnonzero(np.diff(leaders[rows], append=-1))
        step_sizes[ends] = np.diff(ends, prepend=-1)
    owners = moved(np.repeat(np.arange(len(sequences.skills), dtype=np.int32), np.diff(sequences.starts)))
    return Timeline(
        by_student.starts, rows, moved(sequences.outcomes), sequences.skills[owners], owners, moved(gaps), step_sizes
    )
