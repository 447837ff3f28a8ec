"""The fitting methods beside each other."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from measure import LOGS, ms, seconds, show, times
from peers import pybkt, quality

import knowtrace as kt

METHODS = ("auto", "em", "sem", "spectral", "skt", "grid")


def simulated_model(skills: int, forget: float = 0.0, seed: int = 0) -> kt.Model:
    draws = np.random.default_rng(seed).uniform([0.1, 0.05, 0.1, 0.04], [0.6, 0.3, 0.35, 0.15], (skills, 4))
    columns = dict(zip(["prior", "learn", "guess", "slip"], draws.T, strict=True))
    return kt.Model.from_params(
        {"skill": [f"skill {k}" for k in range(skills)], "forget": [forget] * skills, **columns}
    )


def fit_seconds(log: kt.Log, again: bool = False, **options: Any) -> float:
    """A Log keeps its grouping and prefix trees after one fit. Unless `again`, each run gets a Log without them."""
    return seconds(functools.partial(kt.fit, **options), lambda: log if again else replace(log))


def methods(settings: Any) -> None:
    logs = [kt.read_log(settings.data / name / "train.csv") for name in LOGS]
    taken = {method: [fit_seconds(log, method=method) for log in logs] for method in METHODS}
    rows = [[f"`{method}`", *map(ms, taken[method])] for method in METHODS]
    if settings.pybkt:
        theirs = [pybkt(settings.pybkt, settings.data / name / "train.csv")["fit"] for name in LOGS]
        again = [fit_seconds(log, again=True, method="spectral") for log in logs]
        rows.append(["`spectral` against pyBKT, new `Log`", *times(np.divide(theirs, taken["spectral"]))])
        rows.append(["`spectral` against pyBKT, `Log` fitted before", *times(np.divide(theirs, again))])
    show("Each method's time, from a `Log`", ["", *LOGS, "geometric mean"], rows)

    tests = [settings.data / name / "test.csv" for name in LOGS]
    rows = [
        [f"`{method}`", *(quality(kt.fit(log, method=method), test) for log, test in zip(logs, tests, strict=True))]
        for method in METHODS[1:]
    ]
    show("Each method's held-out log loss; unsafe skills", ["", *LOGS], rows)


def spectral_against_em(settings: Any) -> None:
    rows = []
    for skills, length in (1, 50), (20, 50), (20, 10), (20, 5):
        log = kt.read_log(kt.simulate(simulated_model(skills, 0.03), 1_000_000 // (skills * length), length))
        row = [skills, length]
        for again in False, True:
            em = fit_seconds(log, again, method="em", forgetting=True)
            spectral = fit_seconds(log, again, method="spectral")
            row += [ms(em), ms(spectral), f"**{em / spectral:.1f}x**"]
        rows.append(row)
    header = [
        "skills",
        "answers a sequence",
        "`em`, new `Log`",
        "`spectral`",
        "ratio",
        "`em`, `Log` fitted before",
        "`spectral`",
        "ratio",
    ]
    show("`spectral` against `em`, on a million simulated rows", header, rows)
