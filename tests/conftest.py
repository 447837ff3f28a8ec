from pathlib import Path

import pytest
from hypothesis import settings
from reference import NAMES

import knowtrace as kt
from knowtrace.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "answers.csv"
REAL_LOGS = ["assist09", "statics", "assist15", "algebra05"]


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
