"""Reading, and the analyses. All data here is simulated, except the four logs."""

import functools
from typing import Any

import numpy as np
import polars as pl
from measure import LOGS, ms, process_seconds, seconds, show
from methods import simulated_model
from peers import COMMAND

import knowtrace as kt


def analyses(settings: Any) -> None:
    values = np.random.default_rng(0).random((5, 10_000)) * [[1], [0.6], [0.05], [0.7], [0.5]]
    columns = dict(zip(["prior", "learn", "forget", "guess", "slip"], values, strict=True))
    careless = kt.Model.from_params({"skill": list(range(10_000)), **columns})
    careless.save(settings.scratch / "careless.json")
    (usual := simulated_model(1000)).save(settings.scratch / "usual.json")
    slow, thresholds = kt.Model.from_params(careless.params().head(1000)), [0.9, 0.95, 0.98]
    train = settings.data / "assist09" / "train.csv"
    (model := kt.fit(train)).save(saved := settings.scratch / "assist09.json")
    jobs = {
        "`audit`, 10,000 random skills": (lambda: kt.audit(careless), ["audit", settings.scratch / "careless.json"]),
        "`repair`, the same": (lambda: kt.repair(careless), None),
        "`practice`, 1,000 usual skills, 3 thresholds": (
            lambda: kt.practice(usual, thresholds),
            ["practice", settings.scratch / "usual.json", "--thresholds", "0.9,0.95,0.98"],
        ),
        "`practice`, 1,000 random skills, 3 thresholds": (lambda: kt.practice(slow, thresholds), None),
        "`practice_left`, assist09": (lambda: kt.practice_left(model, train), ["practice", saved, train]),
        "`mastery`, assist09": (lambda: model.mastery(train), ["mastery", saved, train]),
        "`hindsight`, assist09": (lambda: model.hindsight(train), ["predict", saved, train, "--hindsight"]),
        "`evaluate`, assist09": (lambda: kt.evaluate(model, train), ["evaluate", saved, train]),
        "`compare`, 5 folds, assist09": (lambda: kt.compare(train), ["compare", train]),
        "`fit_curves`, assist09": (lambda: kt.fit_curves(train), ["curves", train]),
        "`simulate`, 894,000 answers": (lambda: kt.simulate(model), ["simulate", saved]),
    }
    rows = [
        [name, ms(seconds(work)), ms(process_seconds(*COMMAND, *command)) if command else ""]
        for name, (work, command) in jobs.items()
    ]
    show("Analyses", ["", "Python, warm", "command, whole process"], rows)

    shares = []
    for name in LOGS:
        fit = functools.partial(kt.fit, pl.read_csv(settings.data / name / "train.csv"))
        # Taking turns keeps the machine's drift out of so small a difference.
        turns = [
            (seconds(fit, budget=0), seconds(functools.partial(fit, intervals=False), budget=0)) for _ in range(15)
        ]
        shares.append(f"{np.median([with_them / without for with_them, without in turns]) - 1:.0%}")
    show("What intervals add to `fit` from a Polars table", LOGS, [shares])


def reading(settings: Any) -> None:
    log, path, rows = kt.simulate(simulated_model(500), 1667).drop("true_state"), settings.scratch / "large.csv", []
    numbered = log.with_columns(pl.col("student", "skill").str.extract(r"(\d+)").cast(int))
    for name, table in ("text ids", log), ("numbers as ids", numbered):
        table.write_csv(path)
        ours, theirs = seconds(functools.partial(kt.read_log, path)), seconds(functools.partial(pl.read_csv, path))
        rows.append([name, ms(ours), ms(theirs), f"**{ours / theirs:.1f}x**"])
    show(f"Reading a clean CSV of {len(log):,} rows", ["", "`read_log`", "`polars.read_csv`", "ratio"], rows)

    rows = []
    for name, student in ("assistments_2009_sample.csv", b"user_id"), ("kdd_cup_2010_sample.tsv", b"Anon Student Id"):
        separator, taken = b"\t" if name.endswith("tsv") else b",", []
        header, *lines = (settings.data / "exports" / name).read_bytes().splitlines()
        column = header.split(separator).index(student)
        cells = [line.split(separator, column) for line in lines]
        for copies in (fewer := 100_000 // len(lines)), 10 * fewer:
            # Each copy has students of its own.
            copied = (separator.join([*row[:-1], b"%d-%s" % (n, row[-1])]) for n in range(copies) for row in cells)
            path.write_bytes(b"\n".join([header, *copied, b""]))
            taken.append(seconds(functools.partial(kt.read_log, path)))
        rows.append([name, f"{fewer * len(lines):,}", *map(ms, taken), f"**{taken[1] / taken[0]:.1f}x**"])
    show("Raw exports, copied to ten times the size", ["", "rows", "time", "ten times the rows", "ratio"], rows)
