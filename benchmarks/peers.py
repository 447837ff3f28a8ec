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
from measure import LOGS, ms, process, seconds, show, times

import knowtrace as kt

COMMAND = (sys.executable, "-m", "knowtrace")


@functools.cache
def pybkt(python: Path, log: Path) -> dict[str, Any]:
    worker = Path(__file__).with_name("pybkt_worker.py")
    return json.loads(subprocess.check_output([python, worker, log], text=True).splitlines()[-1])


def hmm_scalable_command(trainhmm: Path, log: pl.DataFrame, scratch: Path) -> list[Any]:
    """Write the log in hmm-scalable's format, and give the command for its Baum-Welch."""
    columns = log.select(2 - pl.col("correct"), "student", pl.lit("step").alias("step"), "skill")
    columns.write_csv(scratch / "hmm_input.txt", separator="\t", include_header=False)
    return [trainhmm, "-s", "1.1", "-P", "1", "-q", "1", scratch / "hmm_input.txt", scratch / "hmm_model.txt"]


def hmm_scalable_model(path: Path) -> kt.Model:
    lines = [line.split("\t") for line in path.read_text().splitlines()[7:]]
    return kt.Model.from_params([
        {"skill": name[1], "prior": pi[1], "learn": a[3], "forget": a[2], "guess": b[3], "slip": b[2]}
        for name, pi, a, b in zip(*[iter(lines)] * 4, strict=True)
    ])  # fmt: skip


def quality(model: kt.Model, test: Path) -> str:
    """Held-out log loss and unsafe skills. Every tool's parameters are scored by the same code."""
    rows = model.predict(test)
    chance = np.where(rows["correct"] == 1, rows["p_correct"], 1 - rows["p_correct"])
    errors = ("inverted", "learn_too_high", "mastery_without_success")
    unsafe = {skill for skill, finding in model.findings() if finding.code in errors}
    return f"{-np.log(chance.clip(1e-15)).mean():.4f}; {len(unsafe)} of {len(model.skills)}"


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
        note("`knowtrace fit`, whole process", seconds(functools.partial(process, *COMMAND, "fit", train)))
        note("knowtrace", quality(model, test))
        note("knowtrace with forgetting", quality(kt.fit(table, forgetting=True), test))
        if settings.pybkt:
            result = pybkt(settings.pybkt, train)
            note("pyBKT `fit`", result["fit"])
            note("pyBKT `predict`", result["predict"])
            note("pyBKT", quality(kt.Model.from_params(result["params"]), test))
        if settings.hmm_scalable:
            command = hmm_scalable_command(settings.hmm_scalable, pl.read_csv(train), settings.scratch)
            note("hmm-scalable, whole process", seconds(functools.partial(process, *command)))
            note("hmm-scalable", quality(hmm_scalable_model(settings.scratch / "hmm_model.txt"), test))

    rows = [[name, *map(ms, values)] for name, values in found.items() if isinstance(values[0], float)]
    for label, peer, ours in (
        ("`fit` against pyBKT", "pyBKT `fit`", "`fit`, pandas table"),
        ("`predict` against pyBKT", "pyBKT `predict`", "`predict`, pandas table"),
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
    fit = functools.partial(process, *COMMAND, "fit", example, NUMBA_CACHE_DIR=str(settings.scratch / "cache"))
    rows = [
        ["first `knowtrace fit` on the example, which compiles", ms(fit()[0])],
        ["later `knowtrace fit` on the example", ms(seconds(fit))],
        [
            "importing Polars and Numba alone",
            ms(seconds(lambda: process(sys.executable, "-c", "import polars, numba"))),
        ],
        ["`knowtrace --help`", ms(seconds(lambda: process(*COMMAND, "--help")))],
    ]
    show("Start-up", ["whole process", "time"], rows)
