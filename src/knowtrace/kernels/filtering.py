"""Steps the belief through every sequence."""

from typing import Any, NamedTuple

import numpy as np

from knowtrace.core import belief
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, RIGHT, SLIP
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.threads import batches, in_threads

update: Any = inner(belief.update)
chance_right = inner(belief.chance_right)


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


def beliefs(sequences: Sequences, parameters: Floats) -> Beliefs:
    """`parameters` is [skill, parameter]."""
    return _run(sequences, parameters, len(sequences.rows))[0]


def endings(sequences: Sequences, parameters: Floats) -> Endings:
    return _run(sequences, parameters, 0)[1]


def _run(sequences: Sequences, parameters: Floats, answers: int) -> tuple[Beliefs, Endings]:
    count = len(sequences.starts) - 1
    each, last = Beliefs(*np.empty((3, answers))), Endings(np.empty(count), *np.empty((2, count), np.int32))
    skills = sequences.skills
    in_threads(
        lambda part: _filter(
            sequences.outcomes,
            sequences.rows,
            sequences.starts,
            skills,
            part.start,
            part.stop,
            parameters,
            each,
            last,
        ),
        batches(sequences.starts),
    )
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
        for i in range(starts[sequence], starts[sequence + 1]):
            before = known
            known, unknown, parked = update(known, unknown, parked, outcomes[i], learn, forget, guess, slip)
            rights += outcomes[i] == RIGHT
            answers += outcomes[i] != NO_EVIDENCE
            if len(p_correct):
                row = rows[i]
                p_correct[row], known_before[row], known_after[row] = (
                    chance_right(before, guess, slip),
                    before,
                    known,
                )
        last.known[sequence], last.rights[sequence], last.answers[sequence] = known, rights, answers
