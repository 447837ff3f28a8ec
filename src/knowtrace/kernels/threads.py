"""Independent tasks on several threads. How work is cut never depends on the number of threads."""

import _thread
import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from knowtrace.core.errors import KnowtraceError
from knowtrace.kernels.arrays import Integers

Task = TypeVar("Task")
Result = TypeVar("Result")


def thread_count() -> int:
    """`KNOWTRACE_THREADS`, or else the number of processors that this process may use."""
    if setting := os.environ.get("KNOWTRACE_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise KnowtraceError(f"KNOWTRACE_THREADS is {setting!r}; it must be a whole number of 1 or more.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_failures: contextvars.ContextVar[list[BaseException] | None] = contextvars.ContextVar("failures", default=None)


def check_stop() -> None:
    """For a long task to call now and then: it ends the task if another one failed or was interrupted."""
    if _failures.get():
        raise InterruptedError


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], worthwhile: bool = True) -> list[Result]:
    """`[work(task) for task in tasks]`, started in that order. Unless `worthwhile`, no thread is started.

    The caller's thread takes part, so Ctrl-C is seen after one task at most. No pool outlives the call, which
    keeps it safe to nest and to use from many threads at once.
    """
    waiting = list(enumerate(tasks))[::-1]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def take_tasks() -> None:
        _failures.set(failures)
        try:
            while not failures:
                try:
                    index, task = waiting.pop()
                except IndexError:
                    return
                results[index] = work(task)
        except BaseException as failure:
            failures.append(failure)

    def help_out(busy: threading.Lock) -> None:
        with busy:
            take_tasks()

    helpers = [threading.Lock() for _ in range(min(thread_count(), len(tasks)) - 1 if worthwhile else 0)]
    try:
        # `threading.Thread` would wait for each to start and to end. One that starts too late finds no task.
        for busy in helpers:
            _thread.start_new_thread(contextvars.copy_context().run, (help_out, busy))
        contextvars.copy_context().run(take_tasks)
        for busy in helpers:
            with busy:
                pass
    except BaseException as interruption:
        failures.append(interruption)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(tasks))]


def batches(offsets: Integers, most_groups: int = 1 << 62) -> list[range]:
    """Cut the groups that `offsets` delimits into runs of about equal size. A large group stands alone."""
    size = min(max(int(offsets[-1]) // 12, 1 << 14), 1 << 18)
    ends = np.searchsorted(offsets, np.arange(size, offsets[-1], size))
    large = ends[offsets[ends] - offsets[ends - 1] > size]
    cuts = sorted({*range(0, len(offsets), most_groups), *ends.tolist(), *(large - 1).tolist(), len(offsets) - 1})
    return [range(start, stop) for start, stop in pairwise(cuts)]
