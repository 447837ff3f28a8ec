"""How long practice lasts under a stopping rule, if students behave as the parameters say.

A *group* is the students with one history, held as two masses: those who lack the skill and those who have it.
Their ratio is the tutor's belief. Each answer splits each group in two, and groups that the rule calls masters
leave. Up to EXACT_ANSWERS that is exact. From then on, groups whose odds agree within about 1% are merged, which
keeps their number level. A rule of N right in a row merges groups by their streak, which loses nothing.
"""

from typing import NamedTuple

import numpy as np

from knowtrace.core.parameters import FORGET, GUESS, LEARN, PRIOR, SLIP
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.threads import in_threads

EXACT_ANSWERS = 12
_SLOTS = 2 << EXACT_ANSWERS
_BIN_SHIFT, _LEAST_BIN = 52 - 6, (1023 - 70) << 6  # A float's exponent and six more bits, for odds from 2**-70.
_ANSWERS_PER_TASK = 2000
_UNKNOWN, _KNOWN, _STREAK = range(3)


class Practice(NamedTuple):
    stopping: Floats
    """[case, answers - 1]: the share who are declared masters at just that answer."""
    unready: Floats
    """The share who are declared masters without knowing the skill."""
    over_practice: Floats
    still_going: Floats


def plan(parameters: Floats, ever_right: Flags, thresholds: Floats, streaks: Integers, cap: int) -> Practice:
    """Each case has `parameters`, whose prior is its present belief, and a threshold or else a streak."""
    count, size = len(parameters), _ANSWERS_PER_TASK // cap + 1
    result = Practice(np.zeros((count, cap)), np.zeros(count), np.zeros(count), np.zeros(count))

    def plan_some(first: int) -> None:
        odds = np.empty(1)
        scratch = np.empty((2, _SLOTS + 1, 3)), np.zeros(_SLOTS, np.int32), np.empty(_SLOTS + 1, np.int32)
        _plan(
            first,
            min(first + size, count),
            parameters,
            ever_right,
            thresholds,
            streaks,
            result,
            *scratch,
            odds,
            odds.view(np.int64),
        )

    in_threads(plan_some, range(0, count, size))
    return result


@kernel
def _plan(
    first: int,
    stop: int,
    parameters: Floats,
    ever_right: Flags,
    thresholds: Floats,
    streaks: Integers,
    result: Practice,
    groups: Floats,
    slots: Integers,
    bins: Integers,
    odds: Floats,
    odds_bits: Integers,
) -> None:
    for case in range(first, stop):
        p, threshold, goal = parameters[case], thresholds[case], streaks[case]
        learn, forget, guess, slip = p[LEARN], p[FORGET], p[GUESS], p[SLIP]
        # Group 0 is always those without a right answer, who cannot be masters whatever the belief.
        count, home = 2, int(ever_right[case])
        groups[0, home, _UNKNOWN], groups[0, home, _KNOWN], groups[0, home, _STREAK] = 1.0 - p[PRIOR], p[PRIOR], 0.0
        groups[0, 1 - home, _UNKNOWN] = groups[0, 1 - home, _KNOWN] = groups[0, 1 - home, _STREAK] = 0.0
        unready = over_practice = going = 0.0
        for answer in range(result.stopping.shape[1]):
            old, new, merging = groups[answer & 1], groups[1 - (answer & 1)], goal or answer >= EXACT_ANSWERS
            filled, stopping, going = 1, 0.0, 0.0
            for group in range(count):
                over_practice += old[group, _KNOWN]
                for right in range(2):
                    lacking = old[group, _UNKNOWN] * (guess if right else 1.0 - guess)
                    having = old[group, _KNOWN] * (1.0 - slip if right else slip)
                    unknown, known = (
                        lacking * (1.0 - learn) + having * forget,
                        having * (1.0 - forget) + lacking * learn,
                    )
                    streak, mass, slot = (old[group, _STREAK] + 1.0) * right, unknown + known, filled
                    if group == 0 and not right:
                        new[0, _UNKNOWN], new[0, _KNOWN], new[0, _STREAK] = unknown, known, 0.0
                    elif mass < 1e-40:
                        continue
                    elif streak >= goal if goal else known >= threshold * mass:
                        stopping, unready = stopping + mass, unready + unknown
                        continue
                    else:
                        if merging:
                            odds[0] = known / unknown
                            key = int(streak) if goal else (odds_bits[0] >> _BIN_SHIFT) - _LEAST_BIN
                            key = 0 if key < 0 else _SLOTS - 1 if key >= _SLOTS else key
                            if slots[key]:
                                slot = slots[key]
                                unknown, known = unknown + new[slot, _UNKNOWN], known + new[slot, _KNOWN]
                            slots[key], bins[slot] = slot, key
                        new[slot, _UNKNOWN], new[slot, _KNOWN], new[slot, _STREAK] = unknown, known, streak
                        filled += slot == filled
                    going += mass
            for slot in range(1, filled if merging else 0):
                slots[bins[slot]] = 0
            count, result.stopping[case, answer] = filled, stopping
            if going < 1e-14:
                break
        result.unready[case], result.over_practice[case], result.still_going[case] = unready, over_practice, going
