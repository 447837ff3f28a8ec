"""Draws students' answers from BKT parameters."""

import numpy as np

from knowtrace.core.parameters import FORGET, GUESS, LEARN, PRIOR, SLIP
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.filtering import update


@kernel
def draw_answers(
    parameters: Floats,
    first: int,
    lengths: Integers,
    uniforms: Floats,
    threshold: float,
    streak_limit: int,
    drawn: Integers,
) -> int:
    """Fill `drawn` [(correct, state), answer], shorten `lengths` where the tutor stops, and count the answers.

    Sequence i is on skill `(first + i) % skills`. `uniforms` has two numbers for each answer planned.
    """
    used = 0
    for sequence in range(len(lengths)):
        p = parameters[(first + sequence) % len(parameters)]
        known, unknown, parked = p[PRIOR], 1.0 - p[PRIOR], np.int64(0)
        chance_known, streak, ever_right = p[PRIOR], 0, False
        for given in range(1, lengths[sequence] + 1):
            state = uniforms[used, 0] < chance_known
            right = uniforms[used, 1] < (1.0 - p[SLIP] if state else p[GUESS])
            drawn[0, used], drawn[1, used] = right, state
            used += 1
            chance_known = 1.0 - p[FORGET] if state else p[LEARN]
            streak, ever_right = (streak + 1) * right, ever_right or right
            if threshold < 1.0:
                known, unknown, parked = update(
                    known, unknown, parked, np.int8(right), p[LEARN], p[FORGET], p[GUESS], p[SLIP]
                )
            if streak >= streak_limit or (threshold < 1.0 and known >= threshold and ever_right):
                lengths[sequence] = given
                break
    return used
