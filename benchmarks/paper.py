"""The experiment of Falakmasir et al., on simulated terms and on real logs dealt into cohorts."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from measure import LOGS, show
from scipy import stats

import knowtrace as kt

PLAIN_EM = {"method": "em", "forgetting": True, "constraints": "none", "pooling": 0, "starts": 1}
FITS: dict[str, dict[str, Any]] = {
    "EM": PLAIN_EM,
    "skt": {"method": "skt", "constraints": "none"},
    "EM from skt": PLAIN_EM | {"start": "skt"},
    "spectral": {"method": "spectral"},
    "sem": {"method": "sem", "forgetting": True},
    "auto": {"method": "auto", "forgetting": True},
}
PARAMETERS = ["prior", "learn", "forget", "guess", "slip"]

# The paper's Table 1, and the means of its EM estimates.
STUDENTS = {
    "Spring 2008": 15, "Fall 2008": 21, "Spring 2009": 20, "Spring 2010": 21, "Fall 2010": 18,
    "Spring 2011": 31, "Fall 2011": 14, "Spring 2012": 41, "Fall 2012": 41,
}  # fmt: skip
RECORDS, TOPICS, MOST_TEMPLATES, PAIRS = 10_519, 21, 6, 155
MEANS = np.array([0.413, 0.162, 0.019, 0.431, 0.295])
REPEATS = 30


def simulated_terms(seed: int) -> pl.DataFrame:
    """Each topic's parameters lie within 30% of the paper's means. Students skip topics, to match its row count."""
    random = np.random.default_rng(seed)
    truth = dict(zip(PARAMETERS, (MEANS * random.uniform(0.7, 1.3, (TOPICS, 5))).T, strict=True))
    model = kt.Model.from_params({"skill": [f"topic {k}" for k in range(TOPICS)], **truth})
    log = kt.simulate(model, answers=(2, MOST_TEMPLATES), terms=STUDENTS, seed=seed)
    sequence = log.select(pl.struct("student", "skill").rle_id()).to_series().to_numpy()
    return log.filter((random.random(sequence[-1] + 1) < RECORDS / len(log))[sequence])


def cohorts(path: Any) -> pl.DataFrame:
    log = pl.read_csv(path)
    return log.with_columns(
        term=(np.random.default_rng(0).permutation(log["student"].max() + 1) % len(STUDENTS))[log["student"]]
    )


def fit_times(log: pl.DataFrame, result: Any) -> dict[str, list[float]]:
    """The seconds to fit one skill on one term's training data, for up to as many pairs as the paper has."""
    terms = log["term"].unique(maintain_order=True).cast(pl.String).to_list()
    terms = sorted(terms) if terms[0].isdecimal() else terms
    pairs = result.by_skill.filter(pl.col("train_answers") > 0, fit="EM")
    taken: dict[str, list[float]] = {name: [] for name in FITS}
    for term, skill in pairs.sample(min(PAIRS, len(pairs)), seed=0)["split", "skill"].rows():
        earlier = pl.col("term").cast(pl.String).is_in(terms[: terms.index(term)])
        train, models = kt.read_log(log.filter(earlier, pl.col("skill").cast(pl.String) == skill)), {}
        for name, options in FITS.items():
            start, runs = options.get("start"), []
            for _ in range(3):
                started = time.perf_counter()
                models[name] = kt.fit(replace(train), **options | {"start": models.get(start)})
                runs.append(time.perf_counter() - started)
            taken[name].append(min(runs) + (taken[start][-1] if start else 0))
    return taken


def report(title: str, log: pl.DataFrame) -> None:
    result = kt.compare(log, FITS, terms="term")
    taken, rows = fit_times(log, result), []
    for name in [*FITS, "skill mean"]:
        own = result.by_skill.filter(fit=name)
        row = [name]
        for metric in "accuracy", "rmse":
            test = result.tests.filter(fit=name, against="EM", metric=metric)["p_value"]
            row.append(f"{own[metric].mean():.3f}" + (f" (p = {test[0]:.1g})" if len(test) else ""))
        if name in FITS:
            row.append(" ".join(f"{own[parameter].mean():.2f}" for parameter in PARAMETERS))
        if name in FITS and name != "EM":
            line, reach = (
                stats.linregress(np.log(taken[name]), np.log(taken["EM"])),
                stats.t.ppf(0.975, len(taken[name]) - 2),
            )
            row += [
                f"{result.disagreement.filter(fit=name, against='EM')['share'][0]:.0%}",
                f"{sum(taken['EM']) / sum(taken[name]):.2f}",
                f"{line.intercept:.1f} ± {reach * line.intercept_stderr:.1f}, "
                f"{line.slope:.2f} ± {reach * line.stderr:.2f}",
            ]
        rows.append(row)
    header = [
        "",
        "accuracy",
        "RMSE",
        "prior learn forget guess slip",
        "mastery differs",
        "EM's time / own",
        "intercept, slope",
    ]
    show(f"{title}: {len(log):,} answers, {len(own):,} pairs of skill and term", header, rows)


def experiment(settings: Any) -> None:
    report("Simulated terms", simulated_terms(0))
    tests = pl.concat(kt.compare(simulated_terms(seed), FITS, terms="term").tests for seed in range(REPEATS))
    sure = tests.filter(pl.col("p_value") < 0.05, against="EM")
    rows = [[name] for name in list(FITS)[1:]]
    for row in rows:
        for metric, good in ("accuracy", 1), ("rmse", -1):
            gains = good * sure.filter(fit=row[0], metric=metric)["mean_difference"]
            row += [(gains > 0).sum(), (gains < 0).sum()]
    header = ["", "accuracy better", "accuracy worse", "RMSE better", "RMSE worse"]
    show(f"How often a method differs from EM (p < 0.05), in {REPEATS} simulations", header, rows)
    for name in LOGS:
        report(name, cohorts(settings.data / name / "train.csv"))
