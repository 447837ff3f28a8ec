"""Finding a table's header among the titles and blank rows that people put above it."""

from collections.abc import Collection, Iterable, Sequence

from knowtrace.core.errors import KnowtraceError
from knowtrace.logs.roles import plain
from knowtrace.logs.source import MOST_COLUMNS

SEARCHED_ROWS = 50


def find_header(rows: Sequence[Iterable[str | None]], names: Collection[str]) -> int | None:
    """The first of the rows that hold the most of `names`, if any holds two."""
    wanted = {plain(name) for name in names}
    found = [len(wanted.intersection(plain(cell) for cell in row if cell)) for row in rows]
    return found.index(max(found)) if max(found, default=0) >= 2 else None


def column_names(cells: Sequence[str | None], source: str) -> list[str]:
    """A header's cells as distinct names, with repeats marked as Polars marks them."""
    if len(cells) > MOST_COLUMNS:
        raise KnowtraceError(
            f"{source} has {len(cells):,} columns; the limit is {MOST_COLUMNS:,}. Each answer needs a row."
        )
    names: dict[str, None] = {}
    for position, cell in enumerate(cells):
        name = cell or ""
        names[f"{name}_duplicated_{position}" if name in names else name] = None
    return list(names)
