"""Steps the belief through every sequence."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from knowtrace.core.belief import chance_right, update
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, RIGHT, SLIP
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.threads import batches, in_threads


class Wanted(IntEnum):
    """Each includes those before it."""

    ENDINGS, CHANCES, BELIEFS = range(3)


class Beliefs(NamedTuple):
    """One value for each answer, in the order that the answers had before grouping."""

    p_correct: Floats
    known_before: Floats
    known_after: Floats


class Endings(NamedTuple):
    """One value for each sequence."""

    known: Floats
    rights: Integers
    answers: Integers
    """Right and wrong ones; practice without evidence does not count."""

    def mastered(self, threshold: float) -> Flags:
        return (self.known >= threshold) & (self.rights > 0)


def run(
    sequences: Sequences, parameters: Floats, wanted: Wanted, carried: tuple[Floats, Flags] | None = None
) -> tuple[Beliefs, Endings]:
    """`parameters` is [skill, parameter]. `carried` has each sequence's belief, and whether it has yet to begin."""
    count, skills = len(sequences.starts) - 1, sequences.skills
    each = Beliefs(
        *(np.empty(len(sequences.rows) * (wanted >= need)) for need in (Wanted.CHANCES, *[Wanted.BELIEFS] * 2))
    )
    last = Endings(np.empty(count), *np.empty((2, count), np.int32))
    states, fresh = carried or (np.empty((0, 3)), np.empty(0, np.bool_))

    def filter_batch(part: range) -> None:
        arrays = sequences.outcomes, sequences.rows, sequences.starts, skills
        _filter(*arrays, part.start, part.stop, parameters, states, fresh, each, last)

    in_threads(filter_batch, batches(sequences.starts))
    return each, last


@kernel
def _filter(
    outcomes: Integers,
    rows: Integers,
    starts: Integers,
    skills: Integers,
    first: int,
    stop: int,
    parameters: Floats,
    states: Floats,
    fresh: Flags,
    each: Beliefs,
    last: Endings,
) -> None:
    p_correct, known_before, known_after = each
    for sequence in range(first, stop):
        skill = skills[sequence]
        learn, forget = parameters[skill, LEARN], parameters[skill, FORGET]
        guess, slip = parameters[skill, GUESS], parameters[skill, SLIP]
        known = parameters[skill, PRIOR]
        unknown, parked, rights, answers = 1.0 - known, np.int64(0), 0, 0
        if len(fresh) and not fresh[sequence]:
            known, unknown, parked = states[sequence, 0], states[sequence, 1], np.int64(states[sequence, 2])
        for i in range(starts[sequence], starts[sequence + 1]):
            before = known
            known, unknown, parked = update(known, unknown, parked, outcomes[i], learn, forget, guess, slip)
            rights += outcomes[i] == RIGHT
            answers += outcomes[i] != NO_EVIDENCE
            if len(p_correct):
                p_correct[np.uint32(rows[i])] = chance_right(before, guess, slip)
            if len(known_before):
                known_before[np.uint32(rows[i])], known_after[np.uint32(rows[i])] = before, known
        last.known[sequence], last.rights[sequence], last.answers[sequence] = known, rights, answers
        if len(fresh):
            states[sequence, 0], states[sequence, 1], states[sequence, 2] = known, unknown, parked
