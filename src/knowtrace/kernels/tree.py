"""Prefix trees: students who began with the same answers share the work on them.

A skill's distinct sequences are sorted and stored as paths, each with the number of students who took it and
the length that it shares with the path before. One edge is a *word* of several answers, so a pass takes one
matrix step for each word. The words themselves form a small prefix tree, the dictionary.

Sorting makes the tree, and so every sum over it, independent of the order of the students.
"""

from typing import Any, NamedTuple

import numpy as np

from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.threads import in_threads

# A symbol is outcome + 1. A sequence's last answer has no transition after it, and so has symbols of its own.
LAST, SYMBOLS = 3, 6

LONGEST_WORD = 6
MOST_ENTRIES = 1 + 2 * sum(3**length for length in range(1, LONGEST_WORD + 1))
BLOCK_WORDS = 1 << 15
"""A tree is cut into self-contained blocks of about this many words, so that threads can share a skill."""

SHARED, LENGTH, COUNT, EXAMPLE = range(4)
FIRST_PATH, FIRST_WORD, FIRST_ENTRY = range(3)


class Forest(NamedTuple):
    """The trees of a run of skills."""

    paths: Integers
    """[path, (SHARED, LENGTH, COUNT, EXAMPLE)]: lengths are in words; EXAMPLE is a sequence on the path."""
    words: Integers
    """Each path's unshared words, as entries of its block's dictionary."""
    dictionary: Integers
    """[entry, (shorter entry, added symbol)]. A block's entry 0 is the empty word."""
    blocks: Integers
    """[block, (FIRST_PATH, FIRST_WORD, FIRST_ENTRY)], and one more row for the ends."""
    skill_blocks: Integers
    """Each skill's first block, and one more for the end."""
    depth: int
    """The most words in one path."""


def is_large(forest: Forest) -> bool:
    """Whether it is one skill with work enough for several threads."""
    return len(forest.skill_blocks) == 2 and len(forest.blocks) > 8


def grow_all(sequences: Sequences) -> list[Forest]:
    """A forest for each of `sequences.batches`."""
    return in_threads(lambda skills: grow(sequences, skills), sequences.batches)


def grow(sequences: Sequences, skills: range, longest_word: int = LONGEST_WORD) -> Forest:
    skill_starts = sequences.skill_starts[skills.start : skills.stop + 1]
    count = int(skill_starts[-1] - skill_starts[0])
    answers = int(sequences.starts[skill_starts[-1]] - sequences.starts[skill_starts[0]])
    most_blocks = len(skills) + answers // BLOCK_WORDS + 1
    # Generous sizes cost nothing: pages that are never written are never allocated.
    forest = Forest(
        np.empty((count, 4), np.int32),
        np.empty(answers, np.int16),
        np.empty((min(answers + most_blocks, most_blocks * MOST_ENTRIES), 2), np.int16),
        np.empty((most_blocks, 3), np.int64),
        np.empty(len(skills) + 1, np.int64),
        0,
    )
    skill_paths = np.empty(len(skills) + 1, np.int64)
    _find_paths(
        sequences.outcomes, sequences.starts, skill_starts, forest.paths, skill_paths,
        np.empty((2, count), np.int32), np.empty((count + 4, 4), np.int32),
    )  # fmt: skip
    children = np.empty((MOST_ENTRIES, SYMBOLS), np.int16)
    depth = _spell_paths(
        sequences.outcomes, sequences.starts, skill_starts, skill_paths, longest_word, children, *forest[:-1]
    )
    blocks = forest.blocks[: forest.skill_blocks[-1] + 1]
    paths, words, entries = blocks[-1]
    return Forest(
        forest.paths[:paths],
        forest.words[:words],
        forest.dictionary[:entries],
        blocks,
        forest.skill_blocks,
        depth,
    )


@kernel
def _find_paths(
    outcomes: Integers,
    starts: Integers,
    skill_starts: Integers,
    paths: Integers,
    skill_paths: Integers,
    members: Integers,
    pending: Integers,
) -> None:
    """List each skill's distinct sequences in sorted order, by a radix sort. SHARED is in answers here."""
    found = 0
    for skill in range(len(skill_starts) - 1):
        skill_paths[skill] = found
        size = skill_starts[skill + 1] - skill_starts[skill]
        for i in range(size):
            members[0, i] = skill_starts[skill] + i
        pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, size, 0, 0
        waiting = 1 if size else 0
        while waiting:
            waiting -= 1
            low, high = np.int64(pending[waiting, 0]), np.int64(pending[waiting, 1])
            depth, shared = np.int64(pending[waiting, 2]), np.int64(pending[waiting, 3])
            side = depth & 1  # Each level moves its members to the other row.
            if high - low == 1:
                paths[found, SHARED], paths[found, COUNT], paths[found, EXAMPLE] = (
                    shared,
                    1,
                    members[side, low],
                )
                found += 1
                continue

            ended = studied = wrong = 0
            for i in range(low, high):
                outcome = _outcome_at(outcomes, starts, members[side, i], depth)
                ended += outcome == -2
                studied += outcome == -1
                wrong += outcome == 0
            to_ended, to_studied = low, low + ended
            to_wrong, to_right = to_studied + studied, to_studied + studied + wrong
            for i in range(low, high):
                outcome = _outcome_at(outcomes, starts, members[side, i], depth)
                # Arithmetic in place of branches, which the answers would make unpredictable.
                a, b, c, d = outcome == -2, outcome == -1, outcome == 0, outcome == 1
                members[1 - side, a * to_ended + b * to_studied + c * to_wrong + d * to_right] = members[side, i]
                to_ended, to_studied, to_wrong, to_right = (
                    to_ended + a,
                    to_studied + b,
                    to_wrong + c,
                    to_right + d,
                )

            if ended:
                paths[found, SHARED], paths[found, COUNT] = shared, ended
                paths[found, EXAMPLE] = members[1 - side, low]
                found += 1
            for start, stop in ((to_wrong, to_right), (to_studied, to_wrong), (to_ended, to_studied)):
                if start < stop:
                    pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = start, stop, depth + 1
                    pending[waiting, 3] = shared if start == low else depth
                    waiting += 1
    skill_paths[len(skill_starts) - 1] = found


@inner
def _outcome_at(outcomes: Integers, starts: Integers, sequence: int, depth: Any) -> int:
    """The outcome, or -2 past the sequence's end."""
    index = np.uint32(sequence)  # Unsigned indices spare Numba's test for negative ones.
    position, last = starts[index] + depth, starts[index + np.uint32(1)] - 1
    past = position > last
    outcome = outcomes[np.uint64(last if past else position)]
    return -2 if past else outcome


@kernel
def _spell_paths(
    outcomes: Integers,
    starts: Integers,
    skill_starts: Integers,
    skill_paths: Integers,
    longest_word: int,
    children: Integers,
    paths: Integers,
    words: Integers,
    dictionary: Integers,
    blocks: Integers,
    skill_blocks: Integers,
) -> int:
    """Cut the paths into words and blocks, and return the most words in one path."""
    block = written = first_entry = entries = depth = 0
    for skill in range(len(skill_paths) - 1):
        skill_blocks[skill] = block
        # Longer words mean fewer steps but a larger dictionary, which only a larger skill repays.
        answers = starts[skill_starts[skill + 1]] - starts[skill_starts[skill]]
        word_length = 1
        while word_length < longest_word and answers > 12 << 2 * word_length:
            word_length += 1

        previous_length = 0
        for path in range(skill_paths[skill], skill_paths[skill + 1]):
            if path == skill_paths[skill] or written - blocks[block - 1, FIRST_WORD] >= BLOCK_WORDS:
                first_entry += entries
                blocks[block, FIRST_PATH], blocks[block, FIRST_WORD] = path, written
                blocks[block, FIRST_ENTRY] = first_entry
                block, entries, previous_length = block + 1, 1, 1
                for symbol in range(SYMBOLS):
                    children[0, symbol] = 0

            start, stop = starts[paths[path, EXAMPLE]], starts[paths[path, EXAMPLE] + 1]
            shared = paths[path, SHARED] if paths[path, SHARED] < previous_length else previous_length - 1
            shared //= word_length
            previous_length, length = stop - start, shared
            for word_start in range(start + shared * word_length, stop, word_length):
                entry = 0
                for i in range(word_start, word_start + word_length if word_start + word_length < stop else stop):
                    symbol = outcomes[i] + 1 + (LAST if i == stop - 1 else 0)
                    if children[entry, symbol] == 0:
                        children[entry, symbol] = entries
                        dictionary[first_entry + entries, 0], dictionary[first_entry + entries, 1] = (
                            entry,
                            symbol,
                        )
                        for other in range(SYMBOLS):
                            children[entries, other] = 0
                        entries += 1
                    entry = children[entry, symbol]
                words[written] = entry
                written, length = written + 1, length + 1
            paths[path, SHARED], paths[path, LENGTH] = shared, length
            depth = depth if depth > length else length

    skill_blocks[len(skill_paths) - 1] = block
    blocks[block, FIRST_PATH], blocks[block, FIRST_WORD] = skill_paths[len(skill_paths) - 1], written
    blocks[block, FIRST_ENTRY] = first_entry + entries
    return depth
