"""What all benchmarks share: timing, scoring, and printing a table."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any

LOGS = ("assist09", "statics", "assist15", "algebra05")


def seconds(work: Callable[[], Any], prepare: Callable[[], Any] | None = None, budget: float = 1.0) -> float:
    """The median of at least three runs, after one that warms up. `prepare` makes each run's argument, untimed."""
    times: list[float] = []
    while len(times) < 4 or (sum(times[1:]) < budget and len(times) < 50):
        arguments = [prepare()] if prepare else []
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def process(*command: Any, **environment: str) -> tuple[float, float]:
    """Seconds and peak MiB of one whole process."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(part) for part in command], env=os.environ | environment, **quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def ms(duration: float) -> str:
    return f"{duration * 1000:,.{int(duration < 0.1)}f} ms"


def times(ratios: Sequence[float]) -> list[str]:
    """Each ratio, then their geometric mean."""
    return [*(f"{ratio:,.1f}x" for ratio in ratios), f"**{statistics.geometric_mean(ratios):,.1f}x**"]


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    print(f"\n### {title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join([*map(str, row), *[""] * (len(header) - len(row))]) + " |", flush=True)
