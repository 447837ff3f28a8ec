"""Logs of 10 and 100 million simulated answers: whole processes, their memory, and what a second thread gives."""

import functools
import os
from dataclasses import replace
from typing import Any
from unittest import mock

import polars as pl
from measure import ms, process, seconds, show
from methods import simulated_model
from peers import COMMAND, hmm_scalable_command

import knowtrace as kt


def course(students: int, seed: int = 0) -> pl.DataFrame:
    """6,000 answers for each student."""
    log = kt.simulate(simulated_model(500), students, seed=seed).drop("true_state")
    return log.with_columns(student=f"{seed}-" + pl.col("student"))


def best_of(count: int, *command: Any) -> tuple[float, float]:
    return min(process(*command) for _ in range(count))


def against_hmm_scalable(settings: Any) -> None:
    found: dict[str, list[tuple[float, float]]] = {"`knowtrace fit`": []}
    path, sizes = settings.scratch / "course.csv", []
    for students in 1667, 3334:
        (log := course(students)).write_csv(path)
        sizes.append(len(log))
        found["`knowtrace fit`"].append(best_of(3, *COMMAND, "fit", path, "-o", settings.scratch / "course.json"))
        if settings.hmm_scalable:
            found.setdefault("hmm-scalable", []).append(
                process(*hmm_scalable_command(settings.hmm_scalable, log, settings.scratch))
            )
    rows = [
        [
            name,
            *("{:.2f} s, {:,.0f} MiB".format(*run) for run in runs),
            f"{(runs[1][1] - runs[0][1]) * 2**20 / (sizes[1] - sizes[0]):.0f}",
        ]
        for name, runs in found.items()
    ]
    if settings.hmm_scalable:
        rows.append(
            ["ratio", *(f"**{theirs[0] / ours[0]:.1f}x**" for ours, theirs in zip(*found.values(), strict=True))]
        )
    show(
        "Whole processes on a CSV with 500 skills",
        ["", *(f"{size:,} rows" for size in sizes), "bytes for each added row"],
        rows,
    )


def hundred_million(settings: Any) -> None:
    (folder := settings.scratch / "parts").mkdir()
    for part in range(10):
        course(1667, part).write_parquet(folder / f"part-{part}.parquet")
    saved, output, rows = settings.scratch / "large.json", settings.scratch / "output.parquet", []
    for name in "fit", "predict", "mastery", "evaluate":
        runs = [
            best_of(2, *COMMAND, name, *([log, "-o", saved] if name == "fit" else [saved, log, "-o", output]))
            for log in (folder / "part-0.parquet", folder)
        ]
        rows.append(
            [
                f"`knowtrace {name}`",
                *("{:.1f} s, {:,.0f} MiB".format(*run) for run in runs),
                f"{runs[1][0] / runs[0][0]:.1f}x",
            ]
        )
    warm = [seconds(functools.partial(kt.fit, log)) for log in (folder / "part-0.parquet", folder)]
    rows.append(["`fit`, Python, warm", *map(ms, warm), f"{warm[1] / warm[0]:.1f}x"])
    show("Parquet", ["", "10 million answers", "100 million, in a folder", "ratio"], rows)


def threads(settings: Any) -> None:
    dominated = pl.concat([kt.simulate(simulated_model(1, seed=1), 180_000, 50).drop("true_state"), course(167)])
    rows = []
    for name, table in ("500 equal skills", course(1667)), ("one skill with 90% of the rows", dominated):
        log = kt.read_log(table)
        rows.append([name])
        for prepare in (lambda log=log: log), functools.partial(replace, log):
            taken = []
            for count in "12":
                with mock.patch.dict(os.environ, KNOWTRACE_THREADS=count):
                    taken.append(seconds(kt.fit, prepare, budget=2))
            rows[-1].append(f"{ms(taken[0])}, {ms(taken[1])}: **{taken[0] / taken[1]:.2f}x**")
    show("One thread, then two, on 10 million answers", ["", "the fitting itself", "with grouping and trees"], rows)
