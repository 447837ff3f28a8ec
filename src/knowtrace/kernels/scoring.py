"""Sums of errors for many groups of answers at once, and the pairs behind the area under the ROC curve."""

import math
from itertools import pairwise

import numpy as np

from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.threads import batches, in_threads

BINS = 10
ANSWERS, RIGHTS, SQUARES, CALLED, LOSS = range(5)
_LEAST_CHANCE = float(np.finfo(float).eps)


def error_sums(chances: Floats, right: Flags, groups: Integers, count: int) -> tuple[Floats, Floats]:
    """[group, (ANSWERS, RIGHTS, SQUARES, CALLED, LOSS)], and for each tenth of the scale its predictions less its
    right answers, [group, bin]. Empty `groups` make one group of all."""
    sums, excess = np.zeros((count, 5)), np.zeros((count, BINS))
    _sum_errors(chances, right, groups, np.ones(count), sums, excess)
    return sums, excess


@kernel
def _sum_errors(
    chances: Floats, right: Flags, groups: Integers, products: Floats, sums: Floats, excess: Floats
) -> None:
    for i in range(len(chances)):
        group, chance, outcome = np.uint32(groups[i] if len(groups) else 0), chances[i], 1.0 * right[i]
        own, miss = sums[group], chance - outcome
        own[ANSWERS] += 1.0
        own[RIGHTS] += outcome
        own[SQUARES] += miss * miss
        own[CALLED] += (chance >= 0.5) == right[i]
        excess[group, np.uint32(min(chance * BINS, BINS - 1.0))] += miss
        products[group] *= max(outcome * chance + (1.0 - outcome) * (1.0 - chance), _LEAST_CHANCE)
        if products[group] < 1e-280:
            own[LOSS], products[group] = own[LOSS] - math.log(products[group]), 1.0
    for index in range(len(sums)):
        sums[index, LOSS] -= math.log(products[index])


def pairs_won(chances: Floats, right: Flags, groups: Integers, sizes: Integers) -> Floats:
    """For each group, the pairs of a right and a wrong answer in which the right one had the higher chance."""
    offsets, keys, won = np.append(0, sizes.cumsum()), np.empty(len(chances), np.int64), np.empty(len(sizes))
    _deal_keys(chances.view(np.int64), right, groups, offsets.copy(), keys)

    def count(part: range) -> None:
        own = offsets[part.start : part.stop + 1]
        for start, stop in pairwise(own.tolist()):
            keys[start:stop].sort()
        _count_pairs(keys, own, 0, np.empty((0, 2)), won[part.start : part.stop])

    in_threads(count, batches(offsets), len(keys) > 1 << 17)
    return won


def pairs_won_by_group(chances: Floats, right: Flags, groups: Integers, count: int) -> Floats:
    """Of all answers' pairs, how many each group's answers are part of: [group, (its wrong ones, its right ones)].

    The group takes the place of the chance's last ten bits, so this is for resampling, not for the score itself.
    """
    keys, shares = (chances.view(np.int64) >> _GROUP_BITS << _GROUP_BITS | groups) << 1 | right, np.zeros((count, 2))
    keys.sort()
    _count_pairs(keys, np.array([0, len(keys)]), _GROUP_BITS, shares, np.empty(1))
    return shares


_GROUP_BITS = 10
MOST_GROUPS = 1 << _GROUP_BITS


@kernel
def _deal_keys(bits: Integers, right: Flags, groups: Integers, places: Integers, keys: Integers) -> None:
    """Floats from 0 to 1 sort as their bits do, and leave room for the outcome in a lowest bit."""
    for i in range(len(bits)):
        group = np.uint32(groups[i] if len(groups) else 0)
        keys[np.uint64(places[group])] = bits[i] << 1 | right[i]
        places[group] += 1


@kernel
def _count_pairs(keys: Integers, offsets: Integers, tag_bits: int, shares: Floats, won: Floats) -> None:
    """A tie counts as half a pair."""
    for group in range(len(won)):
        start, end = offsets[group], offsets[group + 1]
        rights_above = wrongs_below = 0
        for i in range(start, end if tag_bits else start):
            rights_above += keys[i] & 1
        pairs = 0.0
        while start < end:
            stop, rights = start, 0
            while stop < end and keys[stop] >> tag_bits + 1 == keys[start] >> tag_bits + 1:
                stop, rights = stop + 1, rights + (keys[stop] & 1)
            wrongs = stop - start - rights
            rights_above -= rights
            for i in range(start, stop if tag_bits else start):
                share = (rights_above + 0.5 * rights, wrongs_below + 0.5 * wrongs)[keys[i] & 1]
                shares[keys[i] >> 1 & (1 << tag_bits) - 1, keys[i] & 1] += share
            pairs += rights * (wrongs_below + 0.5 * wrongs)
            start, wrongs_below = stop, wrongs_below + wrongs
        won[group] = pairs
