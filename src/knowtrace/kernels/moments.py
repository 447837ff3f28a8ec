"""The moments that spectral learning needs, from one pass over the distinct sequences.

A *window* is the answers around one position, two bits each, the latest lowest: `past` earlier ones, the
position's own, and `future` later ones (31 in all, at most).
The pass counts equal windows; all else is done on those counts.

The past's features are a constant and, for each answer, one indicator for wrong and one for right: the window's
own bits. The future's are a constant and the answers. All are 0 for a blank: a dummy symbol before or after the
sequence, or practice without evidence. Where ends are padded, future answers are centred on the skill's mean;
otherwise a dummy would read as a wrong answer, and the state would track how soon the sequence ends.
"""

import math
from typing import NamedTuple

import numpy as np

from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.lanes import WIDTH, empty_vectors, mask_of, offset, splat, vectors, where
from knowtrace.kernels.tree import COUNT, EXAMPLE, FIRST_PATH, Forest, is_large

BLANK, WRONG, RIGHT = 0, 1, 2  # An outcome plus 1.
LEAD_INS = 4
"""First answers are counted by how much practice without evidence came before them, up to this."""

_LONGEST_CONTEXT = 8
_FEWEST_GOING_ON = 0.25
_CACHE_BITS = 15


class Design(NamedTuple):
    past: int
    future: int
    padded: bool
    """True pads each sequence's end with dummies, as the paper does. False weights for stopping instead."""
    ridge: float = 5.0
    rough: bool = False
    """True takes an even sample of a very large skill, which is enough for a start."""


class Moments(NamedTuple):
    """For each skill. With C = sum of past x past, H = sum of future x past, and H_o likewise for the future
    after each symbol o, only these small products are needed."""

    grams: Floats
    """[skill, (BLANK, WRONG, RIGHT, all), future, future]: H_o C^-1 H', and last H C^-1 H'."""
    regression: Floats
    """[skill, future, past]: H C^-1, which gives the expected future after any past. Only when padded."""
    positions: Floats
    """[skill]: how many were usable."""
    firsts: Floats
    """[skill, lead-in, (wrong, right)]"""


class Windows(NamedTuple):
    """A window can be listed more than once."""

    keys: Integers
    counts: Floats
    skill_starts: Integers


def gather(sequences: Sequences, forest: Forest, design: Design) -> tuple[Moments, Windows]:
    skills, pasts, futures = len(forest.skill_blocks) - 1, 1 + 2 * design.past, 1 + design.future
    stride = len(forest.blocks) // 2 if design.rough and is_large(forest) else 1
    examples, counts = (
        forest.paths[::stride, EXAMPLE].astype(np.int64),
        forest.paths[::stride, COUNT].astype(np.float64),
    )
    most = int((sequences.starts[examples + 1] - sequences.starts[examples]).sum()) + len(examples)
    windows = Windows(np.empty(most, np.int64), np.empty(most), np.empty(skills + 1, np.int64))
    moments = Moments(
        np.empty((skills, 4, futures, futures)),
        np.empty((skills * design.padded, futures, pasts)),
        np.zeros(skills),
        np.zeros((skills, LEAD_INS, 2)),
    )
    skill_paths = -(-forest.blocks[forest.skill_blocks, FIRST_PATH] // stride)
    _count_windows(
        sequences.outcomes, sequences.starts, examples, counts, skill_paths,
        design, np.full(1 << _CACHE_BITS, -1, np.int32), windows, moments.firsts,
    )  # fmt: skip
    width = -(-pasts // WIDTH) - (-4 * futures // WIDTH)
    sums = empty_vectors(pasts + 1, width).reshape(pasts + 1, width * WIDTH)
    _sum_windows(windows, design, np.empty((_context_start(_LONGEST_CONTEXT + 1), 2, 2)), sums, moments)
    return moments, windows


def _context_start(length: int) -> int:
    """Contexts of all lengths share one table, the shorter first."""
    return int((3**length - 1) // 2)


@kernel
def _count_windows(
    outcomes: Integers,
    starts: Integers,
    examples: Integers,
    counts: Floats,
    skill_paths: Integers,
    design: Design,
    recent: Integers,
    windows: Windows,
    firsts: Floats,
) -> None:
    keys, tallies = windows.keys, windows.counts
    mask, listed = (1 << 2 * (design.past + 1 + design.future)) - 1, 0
    for skill in range(len(skill_paths) - 1):
        windows.skill_starts[skill] = first_listed = listed
        longest = 0
        for path in range(skill_paths[skill], skill_paths[skill + 1]):
            length = starts[examples[path] + 1] - starts[examples[path]]
            longest = longest if longest > length else length
        for path in range(skill_paths[skill], skill_paths[skill + 1]):
            start, count = starts[examples[path]], counts[path]
            length = starts[examples[path] + 1] - start
            for i in range(length if length < LEAD_INS else LEAD_INS):
                if outcomes[start + i] >= 0:
                    firsts[skill, i, outcomes[start + i]] += count
                    break
            # Everyone stops at the skill's last position, so it tells nothing about who goes on.
            positions = length + 1 if design.padded else length - (length == longest)
            key = 0
            for i in range(positions + design.future):
                key = (key << 2 | (outcomes[np.uint64(start + i)] + 1 if i < length else BLANK)) & mask
                if i < design.future:
                    continue
                # A cache rather than a full hash table: a miss only lists the window once more.
                slot = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _CACHE_BITS)
                if recent[slot] >= first_listed and keys[np.uint32(recent[slot])] == key:
                    tallies[np.uint32(recent[slot])] += count
                else:
                    keys[listed], tallies[listed], recent[slot] = key, count, listed
                    listed += 1
    windows.skill_starts[len(skill_paths) - 1] = listed


@inner
def _symbol(key: int, design: Design, step: int) -> int:
    """The symbol `step` answers after the window's own position."""
    return key >> 2 * (design.future - step) & 3


@inner
def _context(key: int, design: Design, length: int) -> int:
    """Where the latest `length` answers before the position stand in the table of contexts."""
    index = 0
    for back in range(1, length + 1):
        index = 3 * index + 1 + _symbol(key, design, -back)
    return index


@inner
def _choose_context(windows: Windows, skill: int, design: Design, contexts: Floats) -> int:
    """Count who goes on, as contexts[context, answer, (stopped, went on)], and choose how far back to look.

    A tutor that stops after five right answers needs a longer context than one that stops after three, and
    one that never stops needs none. The length that best explains stopping wins, by BIC.
    """
    first, stop = windows.skill_starts[skill], windows.skill_starts[skill + 1]
    total = 0.0
    for i in range(first, stop):
        total += windows.counts[i]
    longest, size = 0, 1
    while longest < design.past and longest < _LONGEST_CONTEXT and 6 * size <= total:
        longest, size = longest + 1, 3 * size
    for context in range((3 * size - 1) // 2):
        contexts[context, 0, 0] = contexts[context, 0, 1] = contexts[context, 1, 0] = contexts[context, 1, 1] = 0.0
    for i in range(first, stop):
        key = windows.keys[i]
        if _symbol(key, design, 0) != BLANK:
            went_on = int(_symbol(key, design, 1) != BLANK)
            contexts[_context(key, design, longest), _symbol(key, design, 0) - 1, went_on] += windows.counts[i]

    best, best_score, price = 0, -math.inf, 0.5 * math.log(total + 1.0)
    for length in range(longest, -1, -1):
        score = 0.0
        for context in range((size - 1) // 2, (3 * size - 1) // 2):
            for answer in range(2):
                stopped, going = contexts[context, answer, 0], contexts[context, answer, 1]
                score -= price * (stopped + going > 0.0)
                if stopped > 0.0 and going > 0.0:
                    share = going / (stopped + going)
                    score += going * math.log(share) + stopped * math.log(1.0 - share)
                if length:
                    contexts[(context - 1) // 3, answer, 0] += stopped
                    contexts[(context - 1) // 3, answer, 1] += going
        if score >= best_score:
            best, best_score = length, score
        size //= 3
    return best


@inner
def _weight(key: int, design: Design, contexts: Floats, length: int) -> float:
    """1 / P(going on | context, answer), or 0 where the window cannot be used."""
    if _symbol(key, design, 0) == BLANK or _symbol(key, design, 1) == BLANK:
        return 0.0
    context, weight = _context(key, design, length), 0.0
    for answer in range(2):
        stopped, going = contexts[context, answer, 0], contexts[context, answer, 1]
        if going < _FEWEST_GOING_ON * (stopped + going):
            return 0.0
        if answer == _symbol(key, design, 0) - 1:
            weight = (stopped + going) / going
    return weight


@inner
def _share_right(windows: Windows, skill: int, design: Design) -> float:
    rights, answers = 0.0, 1e-300
    for i in range(windows.skill_starts[skill], windows.skill_starts[skill + 1]):
        rights += windows.counts[i] * (_symbol(windows.keys[i], design, 0) == RIGHT)
        answers += windows.counts[i] * (_symbol(windows.keys[i], design, 0) != BLANK)
    return rights / answers


@kernel
def _sum_windows(windows: Windows, design: Design, contexts: Floats, sums: Floats, moments: Moments) -> None:
    """`sums` has a row for each past feature, with C in whole vectors, each H_o, and H; and a spare row."""
    pasts, futures, width = 1 + 2 * design.past, 1 + design.future, sums.shape[1] // WIDTH
    rows, past_width = vectors(sums), (pasts + WIDTH - 1) // WIDTH
    later, now = past_width * WIDTH, past_width * WIDTH + 3 * futures
    features = offset(rows, pasts * width)
    for skill in range(len(moments.positions)):
        for i in range(pasts * width):
            rows[i] = splat(0.0)
        length = 0 if design.padded else _choose_context(windows, skill, design, contexts)
        mean = _share_right(windows, skill, design) if design.padded else 0.0
        for window in range(windows.skill_starts[skill], windows.skill_starts[skill + 1]):
            key, count = windows.keys[window], windows.counts[window]
            weight = count if design.padded else count * _weight(key, design, contexts, length)
            if weight == 0.0:
                continue
            moments.positions[skill] += count
            rights = answers = 0
            for step in range(design.future + 1):
                rights |= (_symbol(key, design, step) == RIGHT) << step
                answers |= (_symbol(key, design, step) != BLANK) << step
            after, stretch = _symbol(key, design, 0) * futures, (1 << futures) - 2
            rights = (rights << 1 & stretch | 1) << 3 * futures | (rights | 1) << after
            answers = (answers << 1 & stretch) << 3 * futures | (answers & stretch) << after
            for i in range(past_width):
                features[i] = where(mask_of((key >> 2 * futures << 1 | 1) >> WIDTH * i), weight, 0.0)
            for i in range(width - past_width):
                centred = where(mask_of(answers >> WIDTH * i), weight * mean, 0.0)
                features[past_width + i] = where(mask_of(rights >> WIDTH * i), weight, 0.0) - centred
            for back in range(design.past + 1):
                if symbol := _symbol(key, design, -back) if back else RIGHT:
                    row = offset(rows, (2 * back - 2 + symbol) * width)
                    for i in range(width):
                        row[i] += features[i]

        # Gaussian elimination turns [C | H'] into [D L' | L^-1 H'], where C = L D L'.
        for i in range(pasts):
            sums[i, i] += design.ridge if i else 1e-300
            for j in range(i + 1, pasts):
                factor = sums[i, j] / sums[i, i]
                for k in range(j // WIDTH, width):
                    rows[j * width + k] -= factor * rows[i * width + k]
        for block in range(4):
            for a in range(futures):
                for b in range(futures):
                    product = 0.0
                    for i in range(pasts):
                        product += sums[i, later + block * futures + a] * sums[i, now + b] / sums[i, i]
                    moments.grams[skill, block, a, b] = product
        for a in range(futures if design.padded else 0):
            for i in range(pasts - 1, -1, -1):
                rest = sums[i, now + a]
                for j in range(i + 1, pasts):
                    rest -= sums[i, j] * moments.regression[skill, a, j]
                moments.regression[skill, a, i] = rest / sums[i, i]


def past_features(keys: Integers, design: Design) -> Floats:
    """[window, feature]"""
    bits = keys >> 2 * (design.future + 1) << 1 | 1
    return (bits[:, None] >> np.arange(1 + 2 * design.past) & 1).astype(np.float64)
