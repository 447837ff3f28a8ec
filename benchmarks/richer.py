"""Richer models: their held-out scores and their cost, beside pyBKT's plain fit and its variants."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from measure import LOGS, ms, seconds, show, times
from peers import pybkt

import knowtrace as kt

MODELS: dict[str, dict[str, Any]] = {
    "plain": {},
    "`forgetting`": {"forgetting": True},
    "`item_effects`": {"item_effects": True},
    "`ability`": {"ability": True},
    "all three": {"ability": True, "item_effects": True, "forgetting": True},
    "all three, `drift=0`": {"ability": True, "item_effects": True, "forgetting": True, "drift": 0},
}
VARIANTS = {
    ("multigs", "item"): {"guess": "item", "slip": "item"},
    ("multilearn", "item"): {"learn": "item"},
    ("multipair", "item"): {"learn": "pair:item"},
    ("multilearn", "group"): {"learn": "group"},
    ("multiprior", "group"): {"prior": "group"},
}


def richer_models(settings: Any) -> None:
    rows, taken = [], {}
    for label, options in MODELS.items():
        rows.append([label])
        for name in LOGS:
            table = pd.read_csv(settings.data / name / "train.csv")
            fit = functools.partial(kt.fit, table, **options | ({} if "item" in table else {"item_effects": False}))
            taken[label, name], found = seconds(fit), kt.evaluate(fit(), settings.data / name / "test.csv").overall
            rows[-1].append(f"{found['auc'][0]:.4f}; {found['log_loss'][0]:.4f}; {ms(taken[label, name])}")
    if settings.pybkt:
        ratios = [
            pybkt(settings.pybkt, settings.data / name / "train.csv")["fit"] / taken["all three", name] for name in LOGS
        ]
        rows.append(["all three against pyBKT's plain fit", *times(ratios)[:-1]])
    show("Richer models: held-out AUC; log loss; time to fit", ["", *LOGS], rows)


def variants(settings: Any) -> None:
    """pyBKT refuses a class that it has not seen, so both tools predict only the sequences that have none."""
    if not settings.pybkt:
        return
    rows, paths = [], (settings.scratch / "train.csv", settings.scratch / "test.csv")
    for (option, column), by in VARIANTS.items():
        rows.append([f"`{option}` by {column}"])
        for name in (logs := [name for name in LOGS if name != "assist15"]):
            # The logs have no groups of students, so these are made from their ids.
            train, test = (
                pl.read_csv(settings.data / name / path.name).with_columns(group=pl.col("student") % 3)
                for path in paths
            )
            previous = pl.col(column).shift().over("student", "skill").fill_null(-1) if option == "multipair" else 0
            train, test = (table.with_columns(previous=previous) for table in (train, test))
            unseen = test.join(train, ["skill", column, "previous"], "anti")
            test = test.join(unseen, ["student", "skill"], "anti", maintain_order="left")
            train.write_csv(paths[0]), test.write_csv(paths[1])
            theirs = pybkt.__wrapped__(settings.pybkt, paths[0], "variant", paths[1], option, column)
            fit = functools.partial(kt.fit, train.to_pandas(), by=by)
            losses = (_log_loss(test, chances) for chances in (fit().predict(test)["p_correct"], theirs["chances"]))
            ours = seconds(fit)
            rows[-1].append(f"**{theirs['fit'] / ours:,.0f}x** ({ms(ours)}); " + " against ".join(losses))
    show("`by=` against pyBKT's variants: speed; held-out log loss", ["", *logs], rows)


def _log_loss(test: pl.DataFrame, chances: Any) -> str:
    """pyBKT can predict certainty, or NaN; it is let off with 0.001 and 0.5."""
    p = np.nan_to_num(np.array(chances, float), nan=0.5).clip(0.001, 0.999)
    return f"{-np.log(np.where(test['correct'] == 1, p, 1 - p)).mean():.4f}"
