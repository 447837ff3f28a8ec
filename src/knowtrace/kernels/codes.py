"""Renumbering whole numbers through a table, without NumPy's full-size temporary arrays."""

from typing import Any

import numpy as np

from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.kernels.compiler import kernel


def mark(numbers: Integers, low: int, size: int) -> Flags:
    """Which of the `size` values from `low` on occur."""
    used = np.zeros(size, np.bool_)
    _mark(_read_only(numbers), low, used)
    return used


def look_up(numbers: Integers, low: int, table: Integers, kind: Any = np.int32) -> Integers:
    """`table[numbers - low]`."""
    found: Integers = np.empty(len(numbers), kind)
    _look_up(_read_only(numbers), low, table.astype(np.int32, copy=False), found)
    return found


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
