"""Files that are read and written in parts give what they give whole."""

import numpy as np
import polars as pl
import pytest
from conftest import EXAMPLE
from polars.testing import assert_frame_equal

import knowtrace as kt
from knowtrace.kernels.codes import Numbering
from knowtrace.kernels.grouping import sort_by_code
from knowtrace.logs import stored


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(stored, "LARGE", 0)
    monkeypatch.setattr(stored, "_ROWS_AT_ONCE", 700)


@pytest.fixture
def log():
    log, row = pl.read_csv(EXAMPLE), pl.int_range(pl.len())
    return log.with_columns(
        student=pl.when(row % 97 > 0).then("student"),
        note=pl.when(row < 4000).then(row.cast(str)).otherwise(pl.lit("=x")),
        size=row,
    )


ROW = pl.int_range(pl.len())
TIMES = pl.from_epoch(1_700_000_000 - 3600 * ROW)
ORDERS = {
    "whole numbers": -ROW,
    "decimals only late": pl.when(ROW < 3000).then((-ROW).cast(str)).otherwise((-0.5 - ROW).cast(str)),
    "ISO times": TIMES.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
    "two spellings": pl.when(ROW < 3000).then(TIMES.dt.to_string("%F %T")).otherwise(TIMES.dt.to_string("%FT%R")),
    "day first": TIMES.dt.to_string("%d/%m/%Y %H:%M"),
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_csv_in_parts(log, in_parts, tmp_path, order):
    log.with_columns(order=ORDERS[order]).write_csv(path := tmp_path / "log.csv")
    assert kt.fit(path).params().equals(kt.fit(log.reverse()).params())


@pytest.mark.parametrize("output", ["csv", "parquet", "jsonl", "json"])
@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_predict_writes_in_parts(run, log, in_parts, example_model, source, output):
    getattr(log, f"write_{source}")(f"log.{source}"), example_model.save("model.json")
    assert run("predict", "model.json", f"log.{source}", "-o", f"out.{output}")[0] == 0
    read = {
        "csv": lambda path: pl.read_csv(path, infer_schema_length=None),
        "parquet": pl.read_parquet,
        "jsonl": pl.read_ndjson,
        "json": pl.read_json,
    }
    found = read[output](f"out.{output}").with_columns(pl.col("note").replace("'=x", "=x"))
    assert_frame_equal(found, example_model.predict(log))


def test_a_late_fault_names_its_row(log, in_parts, write):
    with pytest.raises(kt.KnowtraceError, match=f"row {len(log) + 2:,} has more cells"):
        kt.read_log(write(log.write_csv() + "a,b,1,2,3,4\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_large_file_whose_only_accent_comes_late(write, encoding):
    rows = "ana,fractions,1\r\n" * 40_000
    path = write(f"student,skill,correct\r\n{rows}ana,équations à résoudre,0\r\n{rows}".encode(encoding))
    assert kt.read_log(path).skills.names.to_list() == ["fractions", "équations à résoudre"]


@pytest.mark.parametrize(
    ("ending", "words"), [("ana,fr", "cut short"), ("x" * (2 << 20) + "\nana,k,1\n", "over 1 MiB")], ids=["cut", "long"]
)
def test_a_large_file_is_checked_to_its_end(write, ending, words):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.read_log(write("student,skill,correct\n" + "ana,fractions,1\n" * 40_000 + ending))


def test_a_folder_of_parquet_files(log, example_model, tmp_path):
    for number, part in enumerate(log.iter_slices(400)):
        part.write_parquet(tmp_path / f"part-{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(example_model.predict(tmp_path), example_model.predict(log))


def test_a_partitioned_folder(log, tmp_path):
    log = log.with_columns(pl.col("skill").replace({"percentages": "007", "solve for x": "a/b=c"}))
    for (skill,), part in log.group_by("skill"):
        (folder := tmp_path / f"skill={skill.replace('/', '%2F').replace('=', '%3D')}").mkdir()
        part.drop("skill").write_parquet(folder / "0.parquet")
    assert kt.fit(tmp_path) == kt.fit(log)


def test_numbering_survives_growth_and_any_key():
    keys, numbering = np.random.default_rng(0).integers(-3, 300_000, 600_000) << 40, Numbering()
    codes = np.empty(len(keys), np.int32)
    firsts = np.concatenate(
        [start + numbering.add(keys[start : start + 200_000], codes[start:]) for start in (0, 200_000, 400_000)]
    )
    assert (firsts == np.sort(np.unique(keys, return_index=True)[1])).all() and (keys[firsts][codes] == keys).all()


def test_the_threaded_counting_sort_is_stable():
    codes = np.random.default_rng(0).integers(300, size=2_000_000, dtype=np.int32)
    rows, offsets = sort_by_code(codes, 301)
    assert (rows == codes.argsort(kind="stable")).all() and (
        np.diff(offsets) == np.bincount(codes, minlength=301)
    ).all()


def test_a_folder_loses_and_doubles_nothing(log, tmp_path):
    (
        (folder := tmp_path / "log").mkdir(),
        (tmp_path / "elsewhere").mkdir(),
        (folder / "linked").symlink_to(tmp_path / "elsewhere"),
    )
    for name in "a.PARQUET", "000001_0", "linked/b.parquet":
        log.write_parquet(folder / name)
    assert kt.read_log(folder).summary.rows_read == 3 * len(log)
    with pytest.raises(kt.KnowtraceError, match="given twice"):
        kt.read_log([folder, folder / "a.PARQUET"])
    (folder / "_delta_log").mkdir()
    with pytest.raises(kt.KnowtraceError, match="with a history"):
        kt.read_log(folder)
