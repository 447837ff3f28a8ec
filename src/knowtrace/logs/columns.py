"""A source's columns as codes. A large file is read part by part, so its texts are never all in memory."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from knowtrace.core.errors import KnowtraceError
from knowtrace.core.progress import advance_progress, begin_stage
from knowtrace.kernels.threads import in_threads
from knowtrace.logs.ids import Coder, Ids, encode, lists_joined
from knowtrace.logs.order import usual_order
from knowtrace.logs.source import Source

MOST_ROWS = 2**31 - 1
BETWEEN_SKILLS = "\x1e"  # ASCII's record separator, so that no skill's own name is cut.


class Columns(NamedTuple):
    height: int
    ids: dict[str, Ids]
    order: pl.Series | None


def read_columns(
    source: Source, coded: Sequence[str], order: str | None = None, lists: Collection[str] = ()
) -> Columns:
    """The columns in `lists` may hold lists of skills. The `order` may still be text."""

    def flat(column: pl.Series) -> pl.Series:
        is_list = column.name in lists and isinstance(column.dtype, pl.List)
        return lists_joined(column, BETWEEN_SKILLS) if is_list else column

    parts = source.parts(list(dict.fromkeys([*coded, *filter(None, [order])])))
    first = list(itertools.islice(parts, 2))
    if len(first) == 1:
        whole = first[0]
        _check_height(source, whole.height)
        tasks = [flat(whole.get_column(name)) for name in coded]
        found = in_threads(lambda column: encode(column, source.restore), tasks, whole.height > 1 << 18)
        return Columns(whole.height, dict(zip(coded, found, strict=True)), whole.get_column(order) if order else None)

    coders, height = {name: Coder(source.rough_height * 5 // 4) for name in coded}, 0
    orders: list[pl.Series | None] = []
    begin_stage("Reading", source.rough_height)
    for part in itertools.chain((first.pop(0) for _ in range(len(first))), parts):
        _check_height(source, height := height + part.height)
        for name, coder in coders.items():
            coder.add(flat(part.get_column(name)))
        if order and (not orders or orders[-1] is not None):
            orders.append(usual_order(part.get_column(order)))
        advance_progress(part.height)
    ids = dict(zip(coders, in_threads(lambda coder: coder.ids(source.restore), [*coders.values()]), strict=True))
    if not order:
        return Columns(height, ids, None)
    usual = [own for own in orders if own is not None]
    if len(usual) == len(orders) and all(own.dtype == usual[0].dtype for own in usual):
        return Columns(height, ids, pl.concat(usual))
    return Columns(height, ids, source.read([order]).to_series())  # Only the whole column can settle how to read it.


def _check_height(source: Source, height: int) -> None:
    if height > MOST_ROWS:
        raise KnowtraceError(f"{source.name} has over {MOST_ROWS:,} rows, which is the limit.")
