"""The tutorial's code runs, and prints what the tutorial says."""

import re
import shutil

import pytest
from conftest import EXAMPLE, ROOT

import knowtrace as kt

pytest.importorskip("altair")


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLE.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = (ROOT / "docs" / "tutorial.md").read_text("utf-8"), {}
    for code, output in re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL):
        exec(code, names)
        assert capsys.readouterr().out == output
    assert kt.load("model.json").threshold == names["chosen"]
    assert all((tmp_path / name).stat().st_size for name in ["curve.png", "thresholds.png", "report.html"])
