"""Numbering and renumbering, without NumPy's full-size temporary arrays."""

from typing import Any

import numpy as np

from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.kernels.compiler import kernel


def mark(numbers: Integers, low: int, size: int) -> Flags:
    """Which of the `size` values from `low` on occur."""
    used = np.zeros(size, np.bool_)
    _mark(_read_only(numbers), low, used)
    return used


def look_up(
    numbers: Integers, low: int, table: Integers, kind: Any = np.int32, into: Integers | None = None
) -> Integers:
    """`table[numbers - low]`."""
    found: Integers = np.empty(len(numbers), kind) if into is None else into
    _look_up(_read_only(numbers), low, table.astype(np.int32, copy=False), found)
    return found


def numbered(numbers: Integers) -> tuple[Integers, Integers]:
    """For whole numbers of 0 or more: each one's position among the distinct ones, and those, sorted."""
    if (size := int(numbers.max(initial=0)) + 1) < 32 * len(numbers) and size < 1 << 26:
        distinct, table = np.flatnonzero(mark(numbers, 0, size)), np.empty(size, np.int32)
        table[distinct] = np.arange(len(distinct))
        return look_up(numbers, 0, table), distinct
    distinct, positions = np.unique(numbers, return_inverse=True)
    return positions.astype(np.int32), distinct


class Numbering:
    """Numbers 64-bit keys from 0, in the order in which they first appear, over any number of calls."""

    def __init__(self) -> None:
        self._table, self._count = np.zeros((1 << 12, 2), np.int64), 0

    def add(self, keys: Integers, codes: Integers) -> Integers:
        """Fill in `codes`, and give the positions of the keys that are new."""
        keys, firsts, before, done = _read_only(keys).view(np.int64), np.empty(len(keys), np.int64), self._count, 0
        while True:
            done, self._count = _number(keys, done, self._table, self._count, codes, firsts, before)
            if done == len(keys):
                return firsts[: self._count - before]
            held = self._table[self._table[:, 1] > 0]
            in_order, self._table = np.empty(len(held), np.int64), np.zeros((4 * len(self._table), 2), np.int64)
            in_order[held[:, 1] - 1] = held[:, 0]
            _number(_read_only(in_order), 0, self._table, 0, np.empty(len(held), np.int32), np.empty_like(in_order), 0)


@kernel
def _number(
    keys: Integers, start: int, table: Integers, count: int, codes: Integers, firsts: Integers, before: int
) -> tuple[int, int]:
    """Linear probing in rows of (key, code + 1). It stops early once a small table is 1/8 full, or a large one half."""
    mask, room = np.uint64(len(table) - 1), len(table) // (8 if len(table) < 1 << 18 else 2)
    for i in range(np.uint64(start), np.uint64(len(keys))):
        slot = (np.uint64(keys[i]) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while table[slot, 0] != keys[i] and table[slot, 1]:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot, 1]:
            if count == room:
                return np.int64(i), count  # type: ignore[return-value]
            table[slot, 0], table[slot, 1], firsts[count - before] = keys[i], count + 1, i
            count += 1
        codes[i] = table[slot, 1] - 1
    return len(keys), count


def _read_only(numbers: Integers) -> Integers:
    # Numba would compile once for writable arrays and again for the others.
    view = np.ascontiguousarray(numbers).view()
    view.flags.writeable = False
    return view


@kernel
def _mark(numbers: Integers, low: int, used: Flags) -> None:
    for i in range(len(numbers)):
        used[np.uint64(numbers[i] - low)] = True


@kernel
def _look_up(numbers: Integers, low: int, table: Integers, found: Integers) -> None:
    for i in range(len(numbers)):
        found[i] = table[np.uint64(numbers[i] - low)]
