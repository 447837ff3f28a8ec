"""The command, and how the package behaves as a process."""

import io
import os
import signal
import subprocess
import sys

import polars as pl
import pytest
from conftest import EXAMPLE

import knowtrace as kt
from knowtrace.cli.screen import readable


def test_the_main_job(run, example_model):
    code, output, messages = run("fit", EXAMPLE, "-o", "model.json")
    assert (code, output) == (0, "")
    assert all(
        words in messages for words in ("4,859 kept", "5 skills", "the rows' order", "knowtrace mastery model.json")
    )
    assert kt.load("model.json") == example_model
    for command, expected in (
        (["params", "model.json"], example_model.params()),
        (["predict", "model.json", EXAMPLE], example_model.predict(EXAMPLE)),
        (["mastery", "model.json", EXAMPLE, "--threshold", "0.8"], example_model.mastery(EXAMPLE, 0.8)),
    ):
        assert pl.read_csv(io.StringIO(run(*command)[1])).rows() == expected.rows()
        for name, read in ("t.csv", pl.read_csv), ("t.parquet", pl.read_parquet), ("t.json", pl.read_json):
            assert run(*command, "-o", name)[0] == 0
            assert read(name).rows() == expected.rows()


def test_options_reach_the_fit(run):
    options = "--forgetting --fixed slip@percentages=0.1 --bounds guess=0:0.2 --beta-priors learn=2,8 --pooling 0"
    assert run("fit", EXAMPLE, "-o", "m.json", *options.split())[0] == 0
    assert kt.load("m.json") == kt.fit(
        EXAMPLE, forgetting=True, fixed={"slip": {"percentages": 0.1}}, bounds={"guess": (0, 0.2)},
        beta_priors={"learn": (2, 8)}, pooling=0,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit absent.csv -o m.json", "absent.csv"),
        ("fit log.csv -o m.json", "--pass-mark"),
        ("fit log.csv -o log.csv", "overwrite the log"),
        ("fit log.csv -o nowhere/m.json", "folder does not exist"),
        ("fit log.csv -o m.json --fixed slip", "NAME=VALUE"),
        ("fit log.csv -o m.json --fixed slip=0.1 --fixed slip=0.2", "set twice"),
        ("params log.csv", "log.csv is not a"),
        ("params m.json -o out.xyz", "known endings"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, write, tmp_path, arguments, words):
    write("student,skill,correct\ns,k,0.5\n")
    code, output, messages = run(*arguments.split())
    assert (code, output) == (2, "") and words in messages
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_formulas_stay_text_and_read_back(run, tmp_path):
    students = ["=1+1", "'=x", "@a", "-5", "-5x", "'plain"]
    pl.DataFrame({"student": students, "skill": "+k", "correct": 1}).write_parquet("log.parquet")
    run("fit", "log.parquet", "-o", "m.json")
    run("predict", "m.json", "log.parquet", "-o", "out.csv")
    assert pl.read_csv("out.csv")["student"].to_list() == ["'=1+1", "''=x", "'@a", "-5", "'-5x", "'plain"]
    assert kt.read_log("out.csv").answers["student"].to_list() == students
    assert run("predict", "m.json", "out.csv")[1] == (tmp_path / "out.csv").read_text()


def test_a_terminal_shows_text_as_text():
    shown = readable(pl.DataFrame({"skill": ["[red]x[/red]\x1b[2J"], "p": [0.123456]}))
    assert "[red]x[/red]\\x1b[2J" in shown and "0.1235" in shown


def python(code, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_help_and_loading_a_model_import_nothing_heavy(example_model, tmp_path):
    example_model.save(tmp_path / "m.json")
    code = "import sys, knowtrace.cli.main, knowtrace as kt; repr(kt.load('m.json')); print(*sys.modules)"
    imported = python(code, cwd=tmp_path).communicate()[0].split()
    assert "knowtrace.model.model" in imported
    assert not {"numba", "numpy", "polars", "scipy"} & set(imported)


def test_a_script_without_a_main_guard_in_a_home_that_cannot_be_written(tmp_path, example_model):
    (tmp_path / "file").touch()  # Not even root can make a folder inside a file.
    environment = {**os.environ, "TMPDIR": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "file" / "home"))
    output, messages = python(f"import knowtrace as kt; print(kt.fit({str(EXAMPLE)!r}))", env=environment).communicate()
    assert output.strip() == repr(example_model)
    assert messages.count("Compiling") == 1


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_fit_part_way():
    process = python("""
import signal, numpy as np, polars as pl, knowtrace as kt
from knowtrace.core.progress import watcher
signal.signal(signal.SIGINT, signal.default_int_handler)
class Watcher:
    done = 0
    def begin(self, stage, total): pass
    def advance(self, amount):
        Watcher.done += amount
        if Watcher.done > 500_000: print(flush=True)
watcher.set(Watcher())
rows = np.arange(20_000_000)
try:
    correct = np.random.default_rng(0).random(len(rows)) < 0.5
    kt.fit(pl.DataFrame({"student": rows // 40, "skill": rows // 40_000, "correct": correct}), pooling=0)
except KeyboardInterrupt:
    print("stopped after", Watcher.done / len(rows))
""")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert float(process.communicate()[0].split("stopped after")[1]) < 0.5


def test_a_closed_pipe_is_no_error(example_model, tmp_path):
    example_model.save(tmp_path / "m.json")
    process = python(
        f"from knowtrace.cli.main import main; main(['predict', 'm.json', {str(EXAMPLE)!r}])", cwd=tmp_path
    )
    process.stdout.close()
    assert process.stderr.read() == ""
    process.wait()
