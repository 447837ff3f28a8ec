"""Every function and command on simulated logs of awkward shapes, at two sizes, to find what grows too fast."""

import functools
import gc
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from measure import process, seconds, show
from methods import simulated_model
from peers import COMMAND

import knowtrace as kt

SIZES = 200_000, 2_000_000


def simulated(skills: int, students: int, answers: int) -> pl.DataFrame:
    return kt.simulate(simulated_model(skills), students, answers).drop("true_state")


def usual(rows: int) -> pl.DataFrame:
    return simulated(200, rows // 2000, 10)


SHAPES: dict[str, Callable[[int], pl.DataFrame]] = {
    "200 skills": usual,
    "up to 50,000 tiny skills": lambda rows: simulated(rows // 40, 10, 4),
    "one skill has 90%": lambda rows: pl.concat([simulated(1, rows * 9 // 300, 30), usual(rows // 10)]),
    "100 long sequences": lambda rows: simulated(10, 10, rows // 100),
    "long text ids": lambda rows: usual(rows).with_columns(
        student="3f2a9c1e-77b4-4d0e-9a55-" + pl.col("student"), skill="Solve an equation with " * 3 + pl.col("skill")
    ),
    "shuffled, with times": lambda rows: (
        usual(rows)
        .with_columns(timestamp=pl.from_epoch(pl.int_range(pl.len()) + 1_700_000_000))
        .sample(fraction=1, shuffle=True, seed=0)
    ),
}


def functions(table: pl.DataFrame, scratch: Any) -> dict[str, Callable[[], Any]]:
    csv, parquet, saved = (scratch / f"sweep.{ending}" for ending in ("csv", "parquet", "json"))
    table = table.with_columns(item=np.random.default_rng(0).integers(20, size=len(table)))
    table.write_csv(csv), table.write_parquet(parquet)
    (model := kt.fit(table)).save(saved)
    richer, other = kt.fit(table, ability=True, item_effects=True), kt.fit(table, forgetting=True)
    sources = {"Polars": table, "pandas": table.to_pandas(), "CSV": csv, "Parquet": parquet}
    call = functools.partial
    return {
        **{
            f"`{work.__name__}`, {kind}": call(work, data)
            for work in (kt.read_log, kt.fit, model.predict)
            for kind, data in sources.items()
        },
        **{f"`fit`, `{method}`": call(kt.fit, table, method=method) for method in ("em", "spectral", "skt")},
        "`fit`, `by`": call(kt.fit, table, by={"learn": "item"}),
        "`fit`, ability and items": call(kt.fit, table, ability=True, item_effects=True),
        "`predict`, ability and items": call(richer.predict, table),
        **{
            f"`{work.__name__}`": call(work, table)
            for work in (
                model.mastery,
                model.hindsight,
                richer.abilities,
                kt.compare,
                kt.fit_curves,
                kt.observed_curves,
            )
        },
        **{
            f"`{work.__name__}`": call(work, model, table)
            for work in (kt.evaluate, kt.practice_left, kt.attention, kt.Tracer.from_log)
        },
        "`diff`": call(kt.diff, model, other, table),
        "`report`": call(kt.report, model, table, scratch / "sweep.html"),
        **{
            f"`{work.__name__}`": call(work, model)
            for work in (kt.audit, kt.practice, kt.Model.params, kt.Model.fixed_points)
        },
        "`simulate`": call(kt.simulate, model, len(table) // (4 * len(model.skills)), 4),
        "`save` and `load`": lambda: (model.save(saved), kt.load(saved)),
    }


def commands(scratch: Any) -> dict[str, list[Any]]:
    log, saved = scratch / "sweep.csv", scratch / "sweep.json"
    return {
        **{name: [log] for name in ("inspect", "fit", "compare", "curves")},
        **{name: [saved, log] for name in ("predict", "mastery", "evaluate")},
        **{name: [saved] for name in ("params", "audit", "practice")},
        "diff": [saved, saved, log],
    }


def sweep(settings: Any) -> None:
    logging.getLogger("knowtrace").setLevel(logging.ERROR)
    gc.freeze()  # Else the larger size alone would pay for searching the benchmark's own imports for garbage.
    taken: dict[str, dict[str, list[float]]] = {}
    for shape, make in SHAPES.items():
        for size in SIZES:
            found = {
                name: seconds(work, budget=0.2, fewest=1)
                for name, work in functions(make(size), settings.scratch).items()
            }
            found |= {
                f"`knowtrace {name}`": process(*COMMAND, name, *more)[0]
                for name, more in commands(settings.scratch).items()
            }
            for name, value in found.items():
                taken.setdefault(name, {}).setdefault(shape, []).append(value)
    rows = [
        [name, *(f"{large * 1000:,.0f} ({large / small:.0f}x)" for small, large in cells.values())]
        for name, cells in taken.items()
    ]
    show(f"Milliseconds at {SIZES[1]:,} rows, and the growth from {SIZES[0]:,}", ["", *SHAPES], rows)
