"""A real local cluster with two executor processes, beside the same work on one machine."""

import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest
from conftest import model_of
from polars.testing import assert_frame_equal

import knowtrace as kt

pyspark = pytest.importorskip("pyspark", reason="the spark extra is not installed")
if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
    pytest.skip("Spark needs Java 17 or later", allow_module_level=True)
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        # The cluster's workers look for a Spark home that they can write to.
        (home := folder / "home").mkdir()
        for name in "bin", "jars", "python":
            (home / name).symlink_to(f"{pyspark.__path__[0]}/{name}")
        (home / "RELEASE").touch()
        for name, value in {
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_HOME": str(home),
            "SPARK_SCALA_VERSION": "2.13",
        }.items():
            patch.setenv(name, value)
        settings = {"spark.sql.shuffle.partitions": 5, "spark.ui.enabled": False, "spark.driver.host": "127.0.0.1"}
        settings |= {
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.cores.max": 2,
            "spark.ui.showConsoleProgress": False,
        }
        spark = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        yield spark
        spark.stop()


@pytest.fixture(scope="module")
def log():
    """Simulated and shuffled, with ties, blanks, stray spaces, and skills that mean little on their own."""
    random = np.random.default_rng(0)
    truth = model_of(
        **{f"k{i}": random.uniform([0.1, 0.05, 0, 0.1, 0.05], [0.6, 0.3, 0.05, 0.3, 0.15]) for i in range(14)}
    )
    log = kt.simulate(truth, 400, (1, 14)).drop("true_state").with_columns(when=pl.int_range(pl.len()) // 3)
    odd = [
        ("a", "9", 1),
        ("a", "9", -1),
        ("a", "10", -1),
        ("a", None, 1),
        (None, "k1", 0),
        (None, "zz", 1),
        (" s001", " k2 ", 0),
        ("b", "k3", None),
    ]
    odd = pl.DataFrame(odd, ["student", "skill", "correct"], orient="row").with_columns(when=pl.lit(5, pl.Int64))
    log = pl.concat([log, odd]).sample(fraction=1, shuffle=True, seed=0).rename({"when": "a.time"})
    return log.with_columns(row=pl.int_range(pl.len()), item=pl.int_range(pl.len()) % 7)


@pytest.fixture(scope="module")
def frame(session, log):
    return session.createDataFrame(log.to_arrow())


def test_there_are_two_executor_processes(session):
    assert len(set(session.sparkContext.parallelize(range(40), 40).map(lambda _: os.getppid()).collect())) == 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "method": "em",
            "forgetting": True,
            "fixed": {"slip": {"k3": 0.1}},
            "start": model_of(k1=(0.5, 0.1, 0, 0.2, 0.1), old=(0.5, 0.1, 0, 0.2, 0.1)),
            "keep_skills": True,
        },
        {"method": "spectral", "attempts": "first"},
    ],
)
def test_fit_equals_one_machine(frame, log, options):
    ours, expected = kt.spark.fit(frame, order="a.time", **options), kt.fit(log, order="a.time", **options)
    assert_frame_equal(ours.params(), expected.params(), rel_tol=0, abs_tol=1e-9)
    assert ours.pooled == pytest.approx(expected.pooled, abs=1e-9) and ours.read_options == expected.read_options


@pytest.mark.parametrize("options", [{}, {"item_effects": True, "by": {"learn": "previous:correct"}}])
def test_predict_equals_one_machine(frame, log, options):
    model = kt.fit(log.filter(~pl.col("skill").is_in(["k7", "k8", "k9"])), order="a.time", **options)
    ours = pl.DataFrame(kt.spark.predict(model, frame).toArrow()).sort("row")
    assert_frame_equal(ours, model.predict(log), rel_tol=0, abs_tol=1e-9)


def test_refusals(frame, log):
    ordered = {"order": "a.time"}
    for call, words in [
        (lambda: kt.spark.fit(frame), "no order of its own"),
        (lambda: kt.spark.fit(frame, ability=True), "ability fits all skills together"),
        (lambda: kt.spark.fit(frame, by={"learn": "item"}), "by fits all skills together"),
        (lambda: kt.spark.fit(frame, step="row", **ordered), "does not take steps"),
        (lambda: kt.spark.fit(frame, correct="item", **ordered), "partial credit"),
        (lambda: kt.spark.fit(frame.limit(50).withColumn("o", frame["student"]), order="o"), "gives the order"),
        (lambda: kt.spark.fit(log), "Expected a Spark DataFrame"),
        (lambda: kt.spark.predict(kt.fit(log, ability=True, **ordered), frame), "ability ties"),
        (lambda: kt.spark.predict(model_of((0.5, 0.1, 0, 0.2, 0.1)), frame, **ordered), "none of the model's skills"),
    ]:
        with pytest.raises(kt.KnowtraceError, match=words):
            call()
