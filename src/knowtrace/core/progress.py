"""Lets long work say how far it is, to whoever is watching. By default nobody is."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Protocol


class Watcher(Protocol):
    def begin(self, stage: str, total: int | None) -> None: ...

    def advance(self, amount: int) -> None: ...


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Hide the stages of work that is one step of a larger job."""
    token = watcher.set(None)
    try:
        yield
    finally:
        watcher.reset(token)


def begin_stage(stage: str, total: int | None = None) -> None:
    if current := watcher.get():
        current.begin(stage, total)


def advance_progress(amount: int) -> None:
    if current := watcher.get():
        current.advance(amount)
