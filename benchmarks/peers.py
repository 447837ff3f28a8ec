"""knowtrace beside pyBKT's C++ build and hmm-scalable, on the same logs."""

import functools
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from measure import LOGS, ms, process, process_seconds, seconds, show, times

import knowtrace as kt

COMMAND = (sys.executable, "-m", "knowtrace")


@functools.cache
def pybkt(python: Path, log: Path, job: str = "plain", *more: Any) -> dict[str, Any]:
    worker = Path(__file__).with_name("pybkt_worker.py")
    return json.loads(
        subprocess.check_output([python, "-W", "ignore", worker, job, log, *more], text=True).splitlines()[-1]
    )


def hmm_scalable_command(trainhmm: Path, log: pl.DataFrame, scratch: Path) -> list[Any]:
    """Write the log in hmm-scalable's format, and give the command for its Baum-Welch."""
    columns = log.select(2 - pl.col("correct"), "student", pl.lit("step").alias("step"), "skill")
    columns.write_csv(scratch / "hmm_input.txt", separator="\t", include_header=False)
    return [trainhmm, "-s", "1.1", "-P", "1", "-q", "1", scratch / "hmm_input.txt", scratch / "hmm_model.txt"]


def quality(model: kt.Model, test: Path) -> str:
    """Held-out log loss and unsafe skills. Every tool's parameters are scored by the same code."""
    unsafe = kt.audit(model).filter(severity="error")["skill"].n_unique()
    return f"{kt.evaluate(model, test).overall['log_loss'][0]:.4f}; {unsafe} of {len(model.skills)}"


def against_peers(settings: Any) -> None:
    found: dict[str, list[Any]] = {}

    def note(name: str, value: Any) -> None:
        found.setdefault(name, []).append(value)

    for name in LOGS:
        train, test = settings.data / name / "train.csv", settings.data / name / "test.csv"
        table = pd.read_csv(train).astype({"skill": str})  # pyBKT needs its skills as text.
        model = kt.fit(table)
        note("`fit`, pandas table", seconds(functools.partial(kt.fit, table)))
        note("`fit`, CSV file", seconds(functools.partial(kt.fit, train)))
        note("`predict`, pandas table", seconds(functools.partial(model.predict, table)))
        note("five-fold `compare`, pandas table", seconds(functools.partial(kt.compare, table)))
        note("`knowtrace fit`, whole process", process_seconds(*COMMAND, "fit", train))
        note("knowtrace", quality(model, test))
        note("knowtrace with forgetting", quality(kt.fit(table, forgetting=True), test))
        if settings.pybkt:
            result = pybkt(settings.pybkt, train)
            note("pyBKT `fit`", result["fit"])
            note("pyBKT `predict`", result["predict"])
            note("pyBKT `crossvalidate`", pybkt(settings.pybkt, train, "folds")["seconds"])
            note("pyBKT", quality(kt.Model.from_params(result["params"]), test))
        if settings.hmm_scalable:
            command = hmm_scalable_command(settings.hmm_scalable, pl.read_csv(train), settings.scratch)
            note("hmm-scalable, whole process", process_seconds(*command))
            note("hmm-scalable", quality(kt.load(settings.scratch / "hmm_model.txt"), test))

    rows = [[name, *map(ms, values)] for name, values in found.items() if isinstance(values[0], float)]
    for label, peer, ours in (
        ("`fit` against pyBKT", "pyBKT `fit`", "`fit`, pandas table"),
        ("`predict` against pyBKT", "pyBKT `predict`", "`predict`, pandas table"),
        ("`compare` against pyBKT", "pyBKT `crossvalidate`", "five-fold `compare`, pandas table"),
        ("`fit` from the file against hmm-scalable", "hmm-scalable, whole process", "`fit`, CSV file"),
        ("whole process against hmm-scalable", "hmm-scalable, whole process", "`knowtrace fit`, whole process"),
    ):
        if peer in found:
            rows.append([label, *times(np.divide(found[peer], found[ours]))])
    show("Speed on four real logs", ["", *LOGS, "geometric mean"], rows)
    rows = [[name, *values] for name, values in found.items() if isinstance(values[0], str)]
    show("Held-out log loss; unsafe skills", ["", *LOGS], rows)


def start_up(settings: Any) -> None:
    example = Path(__file__).parents[1] / "examples" / "answers.csv"
    fit, cache = (*COMMAND, "fit", example), str(settings.scratch / "cache")
    (bare := settings.scratch / "bare.py").write_text("import numba, polars\nnumba.njit(cache=True)(lambda: 1)()")
    rows = [
        ["first `knowtrace fit` on the example, which compiles", ms(process(*fit, NUMBA_CACHE_DIR=cache)[0])],
        ["later `knowtrace fit` on the example", ms(process_seconds(*fit, NUMBA_CACHE_DIR=cache))],
        [
            "importing Polars and Numba, and calling one cached function",
            ms(process_seconds(sys.executable, bare)),
        ],
        ["`knowtrace --help`", ms(process_seconds(*COMMAND, "--help"))],
    ]
    show("Start-up", ["whole process", "time"], rows)
