"""Which answers to train on and which to score: folds of students, or term after term."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, counted, listed, quoted
from knowtrace.kernels.arrays import Flags, Integers
from knowtrace.logs.ids import Ids
from knowtrace.logs.log import Log
from knowtrace.logs.order import sort_keys

MOST_SPLITS = 1000
_SEASONS = {"winter": 0, "spring": 1, "summer": 2, "autumn": 3, "fall": 3}


class Split(NamedTuple):
    name: str
    train: Flags
    test: Flags
    history: Flags
    """What the test's predictions may look back on: the test itself, and its students' earlier terms."""


def by_folds(log: Log, folds: int, seed: int) -> Iterator[Split]:
    """Students are dealt by their sorted ids, so the rows' order does not matter."""
    students = len(log.students.names)
    if students < checks.whole("folds", folds, 2, MOST_SPLITS):
        raise KnowtraceError(f"{folds} folds need {folds} students, but {log.source.name} has {students}.")
    dealt = (np.random.default_rng(seed).permutation(students) % folds).astype(np.int16)[log.students.codes]
    return (Split(str(fold + 1), dealt != fold, dealt == fold, dealt == fold) for fold in range(folds))


def by_terms(log: Log, column: str, order: Sequence[str] | None) -> tuple[list[str], Iterator[Split]]:
    """The terms in order, and the splits of Falakmasir et al.: train on all earlier terms, test on the next."""
    terms, place = log.ids(column, "terms"), f"{log.source.name}: column {quoted(column)}"
    if not terms.complete:
        raise KnowtraceError(
            f"{place} is blank in {log.source.place(int(log.rows[terms.codes.argmin()]))}. Each row needs a term."
        )
    if not 2 <= len(terms.names) <= MOST_SPLITS:
        raise KnowtraceError(
            f"{place} holds {counted(len(terms.names), 'term')}; from 2 to {MOST_SPLITS:,} are needed."
        )
    names = terms.names.to_list()
    if order is None:
        in_order = [names[code] for code in _chronological(log, terms, place)]
    elif sorted(in_order := [checks.id_text(term) for term in order]) != sorted(names):
        raise KnowtraceError(f"term_order must list each term once: {listed(names, 12)}.")
    rank = np.array([in_order.index(name) for name in names], np.int16)[terms.codes]
    return in_order, (Split(in_order[n], rank < n, rank == n, rank <= n) for n in range(1, len(names)))


def _chronological(log: Log, terms: Ids, place: str) -> Integers:
    """Sorting by name would put "Fall 2008" before "Spring 2008", and so train on the future."""
    names = terms.names.to_list()
    seasons = [re.fullmatch(rf"(?=.*({'|'.join(_SEASONS)}))\D*(\d{{4}})\D*", name.casefold()) for name in names]
    if all(seasons):
        return np.argsort([4 * int(found[2]) + _SEASONS[found[1]] for found in seasons if found], kind="stable")
    if all(name.isdecimal() for name in names):
        return np.arange(len(names))

    when = pl.col("when")
    moments = pl.DataFrame({"term": terms.codes, "when": log.rows if log.order is None else sort_keys(log.order)})
    spans = moments.group_by("term").agg(first=when.min(), middle=when.median(), last=when.max()).sort("middle", "term")
    dated = log.order is not None and log.order.dtype.is_temporal()
    if dated or (spans["first"][1:] > spans["last"][:-1]).all():
        return spans["term"].to_numpy()
    raise KnowtraceError(
        f"{place}: neither the names nor the rows' order tell which term came first. "
        f"List {listed(names)} in order with --term-order (in Python, term_order=)."
    )
