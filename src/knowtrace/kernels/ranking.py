"""The area under the ROC curve, for many groups at once."""

from itertools import pairwise

import numpy as np

from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.compiler import kernel


def _keys(chances: Floats, right: Flags) -> Integers:
    # Floats from 0 to 1 sort as their bits do, and leave room for the outcome in a lowest bit.
    keys: Integers = (chances + 0.0).view(np.int64) << 1 | right
    return keys


def pairs_won(chances: Floats, right: Flags, offsets: Integers) -> Floats:
    """For each group, the pairs of a right and a wrong answer in which the right one had the higher chance."""
    keys = _keys(chances, right)
    for start, stop in pairwise(offsets.tolist()):
        keys[start:stop].sort()
    won = np.empty(len(offsets) - 1)
    _count_pairs(keys, offsets, np.empty(len(keys)), won)
    return won


def pairs_won_by_each(chances: Floats, right: Flags) -> Floats:
    """For each answer, how many of those pairs it is part of."""
    keys = _keys(chances, right)
    order, shares, each = keys.argsort(), np.empty(len(keys)), np.empty(len(keys))
    _count_pairs(keys[order], np.array([0, len(keys)]), shares, np.empty(1))
    each[order] = shares
    return each


@kernel
def _count_pairs(keys: Integers, offsets: Integers, each: Floats, won: Floats) -> None:
    """A tie counts as half a pair."""
    for group in range(len(won)):
        start, end = offsets[group], offsets[group + 1]
        rights_above = wrongs_below = 0
        for i in range(start, end):
            rights_above += keys[i] & 1
        won[group] = 0.0
        while start < end:
            stop, rights = start, 0
            while stop < end and keys[stop] >> 1 == keys[start] >> 1:
                stop, rights = stop + 1, rights + (keys[stop] & 1)
            wrongs = stop - start - rights
            rights_above -= rights
            for i in range(start, stop):
                each[i] = wrongs_below + 0.5 * wrongs if keys[i] & 1 else rights_above + 0.5 * rights
            won[group] += rights * (wrongs_below + 0.5 * wrongs)
            start, wrongs_below = stop, wrongs_below + wrongs
