"""One pass over a prefix tree: the log-likelihood and the expected counts, for eight parameter sets at once.

For each parameter p the pass counts how often its event is expected to have happened (`hits`) and not
(`misses`). EM's step is hits / (hits + misses), and the exact gradient is hits / p - misses / (1 - p).

A 2 x 2 matrix is four consecutive vectors, [to, from], with the unknown state first.
"""

from typing import NamedTuple

import numpy as np

from knowtrace.core.belief import PARK_BELOW, PARK_STEP
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, RIGHT, SLIP, WRONG
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.lanes import (
    LN2,
    Lanes,
    Vectors,
    any_lane,
    empty_vectors,
    exponent,
    local_vectors,
    log,
    offset,
    power_of_two,
    splat,
    vectors,
    where,
)
from knowtrace.kernels.tree import (
    COUNT,
    FIRST_ENTRY,
    FIRST_PATH,
    FIRST_WORD,
    LAST,
    LENGTH,
    MOST_ENTRIES,
    SHARED,
    SYMBOLS,
    Forest,
)

# The vectors that a pass gives: HITS + p and MISSES + p for each parameter p, then the log-likelihood.
HITS, MISSES, LOG_LIKELIHOOD, TOTALS = 0, 5, 10, 11

# What the walk keeps for each level of the current path.
_UNKNOWN, _KNOWN, _SCALE, _PARKED, _FACTOR, _ADJOINT, _FRAME = 0, 1, 2, 3, 5, 7, 9
_RESCALE_BELOW = 2.0**-100
_SYMBOL_VECTORS = 8 * SYMBOLS


class Workspace(NamedTuple):
    """One thread's scratch memory."""

    matrices: Floats
    """For each word, its matrix and then that matrix's adjoint."""
    frames: Floats
    trail: Integers
    """The words of the current path."""


def workspace(forest: Forest) -> Workspace:
    depth = forest.depth + 1
    entries = min(MOST_ENTRIES, len(forest.dictionary))
    return Workspace(empty_vectors(entries, 8), empty_vectors(depth, _FRAME), np.empty(depth, np.int64))


@kernel
def sum_blocks(forest: Forest, first: int, stop: int, parameters: Floats, totals: Floats, work: Workspace) -> None:
    """Set `totals` [TOTALS, lane] from some blocks, under `parameters` [parameter, lane]."""
    sums, p, matrices = vectors(totals), vectors(parameters), vectors(work.matrices)
    symbols = local_vectors(_SYMBOL_VECTORS)
    zero = splat(0.0)
    for i in range(TOTALS):
        sums[i] = zero
    for symbol in range(SYMBOLS):
        outcome = symbol % LAST - 1
        if_unknown = p[GUESS] if outcome == RIGHT else 1.0 - p[GUESS] if outcome == WRONG else splat(1.0)
        if_known = p[SLIP] if outcome == WRONG else 1.0 - p[SLIP] if outcome == RIGHT else splat(1.0)
        learn, forget = (p[LEARN], p[FORGET]) if symbol < LAST else (zero, zero)
        m = offset(symbols, 8 * symbol)
        m[0], m[1] = (1.0 - learn) * if_unknown, forget * if_known
        m[2], m[3] = learn * if_unknown, (1.0 - forget) * if_known
        m[4] = m[5] = m[6] = m[7] = zero

    blocks, dictionary = forest.blocks, forest.dictionary
    for block in range(first, stop):
        base = blocks[block, FIRST_ENTRY]
        entries = blocks[block + 1, FIRST_ENTRY] - base
        matrices[0] = matrices[3] = splat(1.0)
        matrices[1] = matrices[2] = matrices[4] = matrices[5] = matrices[6] = matrices[7] = zero
        for entry in range(1, entries):
            m = offset(matrices, 8 * entry)
            a, s = (
                offset(matrices, 8 * dictionary[base + entry, 0]),
                offset(symbols, 8 * dictionary[base + entry, 1]),
            )
            for i in range(2):
                m[i], m[2 + i] = s[0] * a[i] + s[1] * a[2 + i], s[2] * a[i] + s[3] * a[2 + i]
                m[4 + i] = m[6 + i] = zero

        _walk(
            forest.paths, blocks[block, FIRST_PATH], blocks[block + 1, FIRST_PATH], forest.words,
            blocks[block, FIRST_WORD], p[PRIOR], matrices, vectors(work.frames), work.trail, sums,
        )  # fmt: skip

        for entry in range(entries - 1, 0, -1):
            m = offset(matrices, 8 * entry)
            a, s = (
                offset(matrices, 8 * dictionary[base + entry, 0]),
                offset(symbols, 8 * dictionary[base + entry, 1]),
            )
            for i in range(2):
                to_unknown, to_known = m[4 + i], m[6 + i]
                _pull_back(s, a[i], a[2 + i], to_unknown, to_known)
                a[4 + i] += s[0] * to_unknown + s[2] * to_known
                a[6 + i] += s[1] * to_unknown + s[3] * to_known

    # An expected count is a probability times its partial derivative.
    for symbol in range(SYMBOLS):
        m, outcome = offset(symbols, 8 * symbol), symbol % LAST - 1
        stayed, forgot, learned, kept = m[0] * m[4], m[1] * m[5], m[2] * m[6], m[3] * m[7]
        if symbol < LAST:
            sums[HITS + LEARN] += learned
            sums[MISSES + LEARN] += stayed
            sums[HITS + FORGET] += forgot
            sums[MISSES + FORGET] += kept
        if outcome != NO_EVIDENCE:
            sums[(HITS if outcome == RIGHT else MISSES) + GUESS] += stayed + learned
            sums[(HITS if outcome == WRONG else MISSES) + SLIP] += forgot + kept


@inner
def _pull_back(m: Vectors, unknown: Lanes, known: Lanes, to_unknown: Lanes, to_known: Lanes) -> None:
    """Add to a matrix's adjoint, from a vector that it multiplied and the adjoint of the product."""
    m[4] += to_unknown * unknown
    m[5] += to_unknown * known
    m[6] += to_known * unknown
    m[7] += to_known * known


@inner
def _walk(
    paths: Integers,
    first: int,
    stop: int,
    words: Integers,
    next_word: int,
    prior: Lanes,
    matrices: Vectors,
    frames: Vectors,
    trail: Integers,
    sums: Vectors,
) -> None:
    """Depth first: forward on the way down and backward on the way up, so only one path is ever in memory."""
    zero, one = splat(0.0), splat(1.0)
    frames[_UNKNOWN], frames[_KNOWN] = 1.0 - prior, prior
    frames[_SCALE] = frames[_PARKED] = frames[_PARKED + 1] = frames[_ADJOINT] = frames[_ADJOINT + 1] = zero
    log_likelihood = zero
    for path in range(first, stop):
        shared, length, count = paths[path, SHARED], paths[path, LENGTH], paths[path, COUNT]
        frame = offset(frames, _FRAME * shared)
        unknown, known, scale = frame[_UNKNOWN], frame[_KNOWN], frame[_SCALE]
        parked_unknown, parked_known = frame[_PARKED], frame[_PARKED + 1]
        for level in range(shared, length):
            word = 8 * words[next_word]
            trail[level], next_word = word, next_word + 1
            m, frame = offset(matrices, word), offset(frame, _FRAME)
            unknown, known = m[0] * unknown + m[1] * known, m[2] * unknown + m[3] * known
            frame[_FACTOR] = frame[_FACTOR + 1] = one
            if any_lane(min(unknown, known) < _RESCALE_BELOW):
                size = exponent(unknown + known)
                lift_unknown, parked_unknown, lost_unknown = _park(unknown, size, parked_unknown)
                lift_known, parked_known, lost_known = _park(known, size, parked_known)
                frame[_FACTOR] = power_of_two(lift_unknown - size)
                frame[_FACTOR + 1] = power_of_two(lift_known - size)
                unknown, known = unknown * frame[_FACTOR], known * frame[_FACTOR + 1]
                scale += size - lost_unknown - lost_known
            frame[_UNKNOWN], frame[_KNOWN], frame[_SCALE] = unknown, known, scale
            frame[_PARKED], frame[_PARKED + 1] = parked_unknown, parked_known
            frame[_ADJOINT] = frame[_ADJOINT + 1] = zero

        log_likelihood += count * (log(unknown + known) + scale * LN2)
        to_unknown = to_known = count / (unknown + known)
        for level in range(length - 1, (paths[path + 1, SHARED] if path + 1 < stop else 0) - 1, -1):
            to_unknown, to_known = to_unknown * frame[_FACTOR], to_known * frame[_FACTOR + 1]
            m, frame = offset(matrices, trail[level]), offset(frame, -_FRAME)
            _pull_back(m, frame[_UNKNOWN], frame[_KNOWN], to_unknown, to_known)
            to_unknown, to_known = (
                frame[_ADJOINT] + m[0] * to_unknown + m[2] * to_known,
                frame[_ADJOINT + 1] + m[1] * to_unknown + m[3] * to_known,
            )
        frame[_ADJOINT], frame[_ADJOINT + 1] = to_unknown, to_known

    sums[LOG_LIKELIHOOD] += log_likelihood
    sums[HITS + PRIOR] += prior * frames[_ADJOINT + 1]
    sums[MISSES + PRIOR] += (1.0 - prior) * frames[_ADJOINT]


@inner
def _park(mass: Lanes, size: Lanes, parked: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Keep a vanishing state's mass in range, as `core.belief` does; all values are powers of two.

    Returns the lift to apply now, the lift in force after that, and any lift that has passed to the whole sum.
    That happens when a guess or slip of exactly 0 rules the other state out.
    """
    share = exponent(mass) - size
    lost = where(share > -60.0, parked, 0.0)
    lift = where((parked > lost) & (share > PARK_BELOW + PARK_STEP), -PARK_STEP, 0.0)
    lift = where((share < PARK_BELOW) & (mass > 0.0), PARK_STEP, lift)
    return lift, where(mass > 0.0, parked - lost + lift, 0.0), lost
