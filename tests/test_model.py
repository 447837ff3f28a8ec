"""Predictions, mastery, and the model file."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import EXAMPLE, ROOT, model_of
from reference import draw, table

import knowtrace as kt

P, Q = (0.36, 0.1, 0, 0.3, 0.05), (0.6, 0.2, 0, 0.1, 0.2)
ADDED = ["p_correct", "known_before", "known_after", "seen"]


def test_pandas_keeps_its_rows_and_index_and_is_untouched():
    data = pd.DataFrame(
        {"student": ["a", None, "a"], "skill": "k", "correct": [0, 1, 1], "order": [2, 0, 1]}, [5, 5, 3]
    )
    before = data.copy()
    found = model_of(P).predict(data)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_frame_equal(found.drop(columns=ADDED), before)
    assert found[ADDED].iloc[1].isna().all()
    assert found["known_before"].iloc[[2, 0]].tolist() == [0.36, found["known_after"].iloc[2]]
    found.iloc[0, [2, 4]] = 1
    pd.testing.assert_frame_equal(data, before)


def test_each_kind_of_table_comes_back_as_itself(write):
    path, model = write("student,skill,correct,zip,score\n007,k,1,01234,0.5\n,k,0,99999,1\n"), model_of(P)
    found = model.predict(path)
    assert found.row(0)[:5] == ("007", "k", 1, "01234", 0.5) and found.row(1)[5:] == (None,) * 4
    arrow = model.predict(found.drop(ADDED).to_arrow())
    assert isinstance(arrow, pa.Table) and pl.DataFrame(arrow).equals(found)
    assert model.predict(found.lazy()).collect().equals(found)
    assert model.predict(kt.read_log(path)).select(ADDED).equals(found.select(ADDED).head(1))


def test_a_column_of_the_same_name_is_not_lost():
    found = model_of(P).predict(table([[1]]).with_columns(seen=pl.lit("mine")))
    assert found["seen_input", "seen"].row(0) == ("mine", True)


def test_an_unseen_skill_gets_the_pooled_parameters(example_model):
    found = example_model.predict(table(percentages=[[1]], new=[[1]]))
    assert found["seen"].to_list() == [True, False]
    assert found["known_before"][1] == example_model.pooled.prior
    assert model_of(a=P, b=Q, c=Q).pooled == Q
    with pytest.raises(kt.KnowtraceError, match="none of the model's skills"):
        example_model.predict(table([[1]]))


def test_a_step_is_predicted_once_before_any_of_its_skills_is_updated():
    data = pl.DataFrame({"student": "s", "skill": ["a", "b", "b"], "correct": [1, 0, 1], "step": [1, 2, 1]})
    found = model_of(a=P, b=Q).predict(data)
    mean = (0.36 * 0.95 + 0.64 * 0.3 + 0.6 * 0.8 + 0.4 * 0.1) / 2
    assert found["p_correct"].gather([0, 2]).to_list() == pytest.approx([mean, mean])
    assert found["known_before"].to_list() == [0.36, found["known_after"][2], 0.6]


def test_mastery_needs_the_threshold_and_a_right_answer():
    model, log = model_of(P), table([[1, 1, 1], [1], [-1] * 60, [1, 1, 1, 0, 0]])
    found = model.mastery(log)
    assert found["answers", "mastered"].rows() == [(3, True), (1, False), (0, False), (5, False)]
    assert found["known"][2] > 0.95
    assert found["known"].equals(model.predict(log).group_by("student", maintain_order=True).last()["known_after"])
    assert model.mastery(log, threshold=0.5)["mastered"].to_list() == [True, True, False, False]


def test_mastery_says_when_the_threshold_is_out_of_reach(caplog):
    model_of((0.3, 0.1, 0.2, 0.2, 0.1)).mastery(table([[1]]))
    assert "never reach the threshold" in caplog.text


def test_a_model_remembers_how_its_log_was_read(tmp_path):
    plain = table(draw(P, 50, 6, 0))
    renamed = plain.select(who="student", what="skill", mark=2 - pl.col("correct"))
    kt.fit(renamed, student="who", skill="what", correct="mark", outcomes={1: 1, 2: 0}).save(tmp_path / "m.json")
    model = kt.load(tmp_path / "m.json")
    assert model.mastery(renamed).equals(kt.fit(plain).mastery(plain))
    assert model.mastery(plain, pass_mark=1).equals(model.mastery(renamed))


def test_the_file_round_trips_exactly(tmp_path):
    log = table(**{'é "\n</b>': draw(P, 50, 6, 0), "007": [[1]]})
    model = kt.fit(log, forgetting=True, threshold=0.9, bounds={"guess": {"007": (0, 0.3)}}, order=False)
    model.save(tmp_path / "a.json")
    assert kt.load(tmp_path / "a.json") == model
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]
    assert kt.Model.from_params(model.params()).params().equals(model.params())


def test_a_version_1_file_opens_whole():
    path = ROOT / "tests" / "files" / "model_version_1.json"
    stored, model = json.loads(path.read_text()), kt.load(path)
    assert model.params().select(list(stored["skills"][0])).to_dicts() == stored["skills"]
    assert (model.threshold, model.pooled._asdict()) == (stored["threshold"], stored["pooled"])
    assert (model.fit_options, model.read_options) == (stored["fit_options"], stored["read_options"])


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.json").write_text("old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(kt.KnowtraceError, match="No space"):
        model_of(P).save(tmp_path / "m.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "Upgrade"),
        ('"skills": [', '"skills": ', "not complete JSON"),
        ('"pooled"', '"pool"', "damaged"),
        ('"k", "prior": 0.36', '"k", "prior": NaN', 'prior of skill "k"'),
        ('"threshold": 0.95', '"threshold": "high"', "threshold"),
    ],
)
def test_damaged_files_are_refused(tmp_path, old, new, words):
    model_of(P).save(path := tmp_path / "m.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.load(path)


def test_from_params_reports_all_bad_values_together():
    with pytest.raises(kt.KnowtraceError, match=r'prior of skill "a" is "1\.5"; slip of skill "b" is missing'):
        model_of(a=(1.5, 0.1, 0, 0.1, 0.1), b=(0.5, 0.1, 0, 0.1, None))
    with pytest.raises(kt.KnowtraceError, match="more than once"):
        kt.Model.from_params(pl.concat([model_of(P).params()] * 2))


@pytest.mark.parametrize("corner", range(32))
def test_parameters_of_exactly_0_or_1_give_probabilities(corner):
    found = model_of([corner >> i & 1 for i in range(5)]).predict(table([[1, 0, 0, 1, -1, 1]])).select(ADDED[:3])
    assert np.all((found.to_numpy() >= 0) & (found.to_numpy() <= 1))


def test_repr_is_short_and_keeps_text_as_text():
    model = model_of(**{"<b>\x1b[2J": P}, **{f"k{i}": P for i in range(30)})
    assert "31 skills" in repr(model) and "21 more" in repr(model) and "\x1b" not in repr(model)
    assert "&lt;b&gt;" in model._repr_html_() and "<b>" not in model._repr_html_()
    assert "percentages" in repr(kt.fit(EXAMPLE))
