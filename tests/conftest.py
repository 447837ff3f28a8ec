from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import settings
from reference import NAMES, draw_richer

import knowtrace as kt
from knowtrace.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "answers.csv"
REAL_LOGS = ["assist09", "statics", "assist15", "algebra05"]


VARIANTS = {
    "guess and slip": {"by": {"guess": "kind", "slip": "kind"}},
    "learn": {"by": {"learn": "item"}},
    "pairs": {"by": {"learn": "pair:item"}},
    "groups": {"by": {"prior": "group", "learn": "group"}},
    "first answer": {"by": {"prior": "first:correct"}},
    "previous answer": {"by": {"guess": "previous:correct", "slip": "previous:kind"}},
    "items": {"item_effects": True},
    "ability": {"ability": True},
    "everything": {
        "ability": True,
        "item_effects": True,
        "forgetting": True,
        "by": {"prior": "first:correct", "learn": "pair:kind", "forget": "group", "guess": "previous:correct"},
    },
}


@pytest.fixture(scope="session")
def mixed_log():
    """Simulated, with practice without evidence, blank items, and steps of two skills."""
    log, random = draw_richer(60, seed=5, answers=6)[0].drop("ability"), np.random.default_rng(0)
    log = log.with_row_index("step").with_columns(
        correct=pl.when(pl.Series(random.random(len(log))) < 0.05).then(-1).otherwise("correct"),
        item=pl.when(pl.Series(random.random(len(log))) > 0.05).then("item"),
    )
    return pl.concat([log, log.sample(fraction=0.2, seed=0).with_columns(skill=pl.lit("also"))]).sort("step", "skill")


@pytest.fixture(scope="session", params=["plain", *VARIANTS])
def any_model(request, mixed_log):
    return kt.fit(mixed_log, **VARIANTS.get(request.param, {}))


def model_of(p=None, threshold=0.95, **by_skill):
    rows = [{"skill": skill, **dict(zip(NAMES, q, strict=True))} for skill, q in (by_skill or {"k": p}).items()]
    return kt.Model.from_params(rows, threshold=threshold)


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public research logs are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def example_model():
    return kt.fit(EXAMPLE)


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and give its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return run
