"""From rows to sequences: each student's answers to each skill, in order. Counting sorts on integer codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.compiler import inner, kernel
from knowtrace.kernels.threads import batches, in_threads


@dataclass(frozen=True)
class Sequences:
    """Answers grouped by skill, then by student."""

    outcomes: Integers
    """int8, one for each answer."""
    rows: Integers
    """int32, where each answer stood before grouping."""
    starts: Integers
    """Sequence i is `outcomes[starts[i]:starts[i + 1]]`."""
    skill_starts: Integers
    """Skill k has the sequences from `skill_starts[k]` up to `skill_starts[k + 1]`."""

    @property
    def skill_count(self) -> int:
        return len(self.skill_starts) - 1

    @cached_property
    def skill_offsets(self) -> Integers:
        """Where each skill begins in `outcomes`, and where the last one ends."""
        return self.starts[self.skill_starts]

    @cached_property
    def skills(self) -> Integers:
        """Each sequence's skill."""
        return np.repeat(np.arange(self.skill_count, dtype=np.int32), np.diff(self.skill_starts))

    @cached_property
    def batches(self) -> list[range]:
        """Runs of skills that make a good task for one thread, largest first."""
        offsets = self.skill_offsets
        return sorted(
            batches(offsets, most_groups=512), key=lambda skills: offsets[skills.start] - offsets[skills.stop]
        )

    def count_by_skill(self, outcome: int) -> Integers:
        counts = np.empty(self.skill_count, np.int64)
        _count_outcome(self.outcomes, self.skill_offsets, outcome, counts)
        return counts


def group(
    students: Integers, skills: Integers, outcomes: Integers, order: Integers | None, sizes: tuple[int, int]
) -> Sequences:
    """Group answers; `sizes` is the number of students and of skills. Ties in `order` keep the rows' order."""
    student_count, skill_count = sizes
    rows, offsets = sort_by_code(skills, skill_count)
    grouped = np.empty_like(outcomes)
    skill_starts = np.zeros(skill_count + 1, np.int64)
    keys = np.empty(0, np.int64) if order is None else order

    def sort_batch(batch: range) -> Integers:
        bounds = offsets[batch.start : batch.stop + 1]
        size = bounds[-1] - bounds[0]
        starts, scratch = np.empty(size + 1, np.int64), np.empty((3, size), np.int32)
        found = _sort_by_student(
            students, outcomes, keys, bounds, rows, grouped, starts,
            skill_starts[batch.start + 1 :], np.zeros(student_count, np.int32), scratch,
        )  # fmt: skip
        return starts[:found]

    starts = np.concatenate([*in_threads(sort_batch, batches(offsets)), [len(rows)]])
    return Sequences(grouped, rows, starts, skill_starts.cumsum())


def sort_by_code(codes: Integers, size: int) -> tuple[Integers, Integers]:
    """The stable order of int32 codes below `size`, and where each code begins in it."""
    parts = max(min(len(codes) // max(1 << 19, 16 * size), 64), 1)
    cuts, rows, places = (
        np.linspace(0, len(codes), parts + 1).astype(np.int64),
        np.empty(len(codes), np.int32),
        np.zeros((parts, size), np.int64),
    )

    def deal(into: Integers) -> None:
        in_threads(lambda part: _deal(codes, cuts[part], cuts[part + 1], places[part], into), range(parts))

    deal(rows[:0])
    offsets = np.append(0, places.sum(axis=0).cumsum())
    places[:] = offsets[:-1] + places.cumsum(axis=0) - places
    deal(rows)
    return rows, offsets


@kernel
def _deal(codes: Integers, first: int, stop: int, places: Integers, rows: Integers) -> None:
    """Put each row at its code's next place; or, with empty `rows`, only count."""
    for row in range(np.uint64(first), np.uint64(stop)):
        code = np.uint32(codes[row])
        if len(rows):
            rows[np.uint64(places[code])] = row
        places[code] += 1


@kernel
def _sort_by_student(
    students: Integers,
    outcomes: Integers,
    keys: Integers,
    bounds: Integers,
    rows: Integers,
    grouped: Integers,
    starts: Integers,
    sequences_per_skill: Integers,
    tally: Integers,
    scratch: Integers,
) -> int:
    """Reorder each skill's part of `rows` in place, and return the number of sequences."""
    found = 0
    for skill in range(len(bounds) - 1):
        first, size = bounds[skill], bounds[skill + 1] - bounds[skill]
        met = 0
        for i in range(size):
            row = rows[first + i]
            student = students[row]
            scratch[0, i], scratch[1, i], scratch[2, met] = row, student, student
            met += tally[student] == 0
            tally[student] += 1
        position = first
        for i in range(met):
            student = scratch[2, i]
            starts[found + i] = position
            position += tally[student]
            tally[student] = starts[found + i]
        starts[found + met] = position
        for i in range(size):
            student = scratch[1, i]
            rows[tally[student]] = scratch[0, i]
            tally[student] += 1
        for i in range(met):
            tally[scratch[2, i]] = 0
            if len(keys):
                _sort_by_key(rows, starts[found + i], starts[found + i + 1], keys)
        for i in range(first, first + size):
            grouped[i] = outcomes[rows[i]]
        sequences_per_skill[skill] = met
        found += met
    return found


@inner
def _sort_by_key(rows: Integers, start: int, stop: int, keys: Integers) -> None:
    """Shell sort by (key, row): in place, and quick on the short or sorted runs that are usual."""
    gap = 1
    while 9 * gap < stop - start:
        gap = gap * 9 // 4 + 2
    while gap:
        for i in range(start + gap, stop):
            row, slot = rows[i], i
            while slot - gap >= start:
                other = rows[slot - gap]
                if keys[other] < keys[row] or (keys[other] == keys[row] and other < row):
                    break
                rows[slot] = other
                slot -= gap
            rows[slot] = row
        gap = 1 if 1 < gap < 4 else (gap - 1) * 4 // 9


@kernel
def _count_outcome(outcomes: Integers, offsets: Integers, outcome: int, counts: Integers) -> None:
    for skill in range(len(counts)):
        count = 0
        for i in range(offsets[skill], offsets[skill + 1]):
            count += outcomes[np.uint64(i)] == outcome
        counts[skill] = count
