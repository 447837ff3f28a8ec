"""What the user sees: a readable table on a terminal, CSV in a pipe, and messages on standard error."""

import contextlib
import io
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from knowtrace.core import progress
from knowtrace.core.errors import counted, printable

if TYPE_CHECKING:  # `serve` speaks through this module too, and needs no Polars.
    import polars as pl

_MOST_ROWS = 500
_ROWS_AT_ONCE = 1 << 18
_QUIET_SECONDS = 0.5


def say(*lines: object) -> None:
    print(*lines, sep="\n", file=sys.stderr)


def deliver(table: "pl.DataFrame", output: str | None, brief: Sequence[str] = ()) -> None:
    """A terminal gets only the `brief` columns, where a table has too many to read."""
    deliver_parts([table], table.height, output, brief)


def deliver_parts(parts: Iterable["pl.DataFrame"], height: int, output: str | None, brief: Sequence[str] = ()) -> None:
    from knowtrace.logs.writing import write_csv, write_table

    def watched() -> Iterator["pl.DataFrame"]:
        for part in parts:
            for start in range(0, max(part.height, 1), _ROWS_AT_ONCE):
                yield (piece := part.slice(start, _ROWS_AT_ONCE))
                progress.advance_progress(piece.height)

    if output:
        with progress_bar():
            progress.begin_stage("Writing", height)
            write_table(watched(), output)
        say(f"Wrote {counted(height, 'row')} to {printable(output)}.")
    elif sys.stdout.isatty():
        table = next(iter(parts)).head(_MOST_ROWS)
        print(readable(table.select(brief) if brief else table))
        if 0 < len(brief) < table.width:
            say(f"-o FILE or a pipe gives {table.width - len(brief)} more columns.")
        if height > table.height:
            say(f"... and {counted(height - table.height, 'more row')}. For all, use -o FILE or a pipe.")
    else:
        # Python does the writing, so that a closed pipe is an ordinary BrokenPipeError.
        for index, piece in enumerate(watched()):
            write_csv(piece, text := io.BytesIO(), header=index == 0)
            sys.stdout.buffer.write(text.getbuffer())


def readable(table: "pl.DataFrame") -> str:
    """Aligned text. Numbers are never cut; long texts wrap where the terminal is narrow."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
    columns, least_width = [], 0
    for column in table:
        cells = [Text(_cell(value)) for value in column]
        header = Text(printable(column.name))
        widest = max(cell.cell_len for cell in [header, *cells])
        least_width += min(widest, 24) + 1
        justify = "right" if column.dtype.is_numeric() else "left"
        shown.add_column(header, justify=justify, overflow="fold", min_width=min(widest, 24))  # type: ignore[arg-type]
        columns.append(cells)
    for row in zip(*columns, strict=True):
        shown.add_row(*row)
    console = Console()
    console.width = max(console.width, least_width)
    with console.capture() as captured:
        console.print(shown)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if abs(value) >= 100 else f"{value:.4f}" if not 0 < abs(value) < 1e-4 else f"{value:.0e}"
    return "" if value is None else ("no", "yes")[value] if isinstance(value, bool) else printable(str(value))


@contextlib.contextmanager
def progress_bar() -> Iterator[None]:
    """Show the library's progress on a terminal, if the work takes long enough to need it."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    class Watcher:
        task = bar.add_task("Starting", total=None)

        def begin(self, stage: str, total: int | None) -> None:
            bar.remove_task(self.task)
            self.task = bar.add_task(stage, total=total)

        def advance(self, amount: int) -> None:
            bar.advance(self.task, amount)

    delay, token = threading.Timer(_QUIET_SECONDS, bar.start), progress.watcher.set(Watcher())
    delay.start()
    try:
        yield
    finally:
        delay.cancel()
        delay.join()
        progress.watcher.reset(token)
        if bar.live.is_started:
            bar.stop()
