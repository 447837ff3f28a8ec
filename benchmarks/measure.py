"""What all benchmarks share: timing, scoring, and printing a table."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

LOGS = ("assist09", "statics", "assist15", "algebra05")


def seconds(
    work: Callable[[], Any], prepare: Callable[[], Any] | None = None, budget: float = 1.0, fewest: int = 3
) -> float:
    """The median of `fewest` runs or more, after one that warms up. `prepare` makes each run's argument, untimed."""
    times: list[float] = []
    while len(times) <= fewest or (sum(times[1:]) < budget and len(times) < 50):
        arguments = [prepare()] if prepare else []
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


# A child starts with its parent's peak memory on record, so a small Python in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(code, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def process(*command: Any, **environment: str) -> tuple[float, float]:
    """Seconds and peak MiB of one whole process."""
    output = subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, command)], env=os.environ | environment)
    code, taken, memory = map(float, output.split())
    if code and not (code == 1 and "audit" in command):
        raise SystemExit(f"Failed: {command}")
    return taken, memory


def process_seconds(*command: Any, **environment: str) -> float:
    """The median of three runs, after one that warms up."""
    return statistics.median([process(*command, **environment)[0] for _ in range(4)][1:])


def ms(duration: float) -> str:
    return f"{duration * 1000:,.{int(duration < 0.1)}f} ms"


def times(ratios: Sequence[float]) -> list[str]:
    """Each ratio, then their geometric mean."""
    return [*(f"{ratio:,.1f}x" for ratio in ratios), f"**{statistics.geometric_mean(ratios):,.1f}x**"]


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    print(f"\n### {title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join([*map(str, row), *[""] * (len(header) - len(row))]) + " |", flush=True)
