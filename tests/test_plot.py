"""What each chart holds, and that it can be drawn and saved."""

import importlib.util
import math
import subprocess
import sys
import xml.etree.ElementTree as ET

import polars as pl
import pytest
from conftest import EXAMPLE, model_of
from scipy.stats import binomtest

import knowtrace as kt

pytest.importorskip("altair")
from knowtrace import plot

PAPER = {"prior": 0.36, "learn": 0.1, "guess": 0.3, "slip": 0.05}
SKILL = "long division"
ODD_NAMES = ["</script><b>x", "分数の足し算", "very long " * 40 + "name", "constructor", "it's a.b[0]\\", "bell\a"]


def rows(chart, *columns):
    """The chart's tables that have these columns, as one."""
    tables = [table for table in chart.to_dict()["datasets"].values() if table and set(columns) <= set(table[0])]
    return pl.DataFrame([row for table in tables for row in table], infer_schema_length=None)


def texts(chart, tmp_path):
    plot.save(chart, tmp_path / "chart.svg")
    drawing = ET.parse(tmp_path / "chart.svg")
    assert "NaN" not in ET.tostring(drawing.getroot(), "unicode")
    return [" ".join(text.itertext()) for text in drawing.iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def comparison(example_model):
    log = kt.simulate(example_model, 200, seed=1, terms=5)
    return kt.compare(log, {"plain": {}, "forgetful": {"forgetting": True}}, terms="term")


CHARTS = {
    "learning_curve": (lambda m, c: plot.learning_curve(m, SKILL, EXAMPLE), ["Observed", "Students", "Share right"]),
    "model's curve": (lambda m, c: plot.learning_curve(m, SKILL), ["Knows the skill", "Answers right"]),
    "curve_shapes": (lambda m, c: plot.curve_shapes(EXAMPLE, SKILL), ["Exponential", "Power law"]),
    "belief": (lambda m, c: plot.belief(m, EXAMPLE, "s001", SKILL), ["Threshold 0.95", "Answers given"]),
    "mastery": (lambda m, c: plot.mastery(m, EXAMPLE), ["Mastered", SKILL, "120"]),
    "curve": (lambda m, c: plot.curve(PAPER), ["Asymptote 0.95"]),
    "curve_family": (lambda m, c: plot.curve_family(m, SKILL), ["Prior", "Guess"]),
    "update_maps": (lambda m, c: plot.update_maps(PAPER), ["0.108", "After a wrong answer"]),
    "valid_region": (lambda m, c: plot.valid_region(m), ["guess + slip = 1", "Learn"]),
    "compared_parameters": (lambda m, c: plot.compared_parameters(c), ["plain", "forgetful", "Forget"]),
    "compared_scores": (lambda m, c: plot.compared_scores(c), ["skill mean", "RMSE (lower is better)"]),
    "histograms": (lambda m, c: plot.compared_scores(c, "auc", histograms=True), ["plain", "AUC (higher is better)"]),
    "fit_times": (lambda m, c: plot.fit_times(c), ["forgetful", "Seconds to fit (log scale)"]),
    "calibration": (lambda m, c: plot.calibration(m, EXAMPLE), ["Predicted chance of a right answer"]),
    "practice": (lambda m, c: plot.practice(m, SKILL, thresholds=[0.7, 0.95]), ["0.7", "False mastery"]),
    "parameters": (lambda m, c: plot.parameters(m), [SKILL, "Slip"]),
}


@pytest.mark.parametrize("name", CHARTS)
def test_each_chart_is_drawn_with_its_labels(name, example_model, comparison, tmp_path):
    make, labels = CHARTS[name]
    assert set(labels) <= set(texts(make(example_model, comparison), tmp_path))


def test_saving(tmp_path):
    chart = plot.curve(PAPER)
    assert "text/html" in chart._repr_mimebundle_()
    for ending, start in ("PNG", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF"):
        plot.save(chart, tmp_path / f"chart.{ending}")
        assert (tmp_path / f"chart.{ending}").read_bytes().startswith(start)
    for path, message in ("chart.jpg", "End it in .png"), ("absent/chart.svg", "Cannot write"):
        with pytest.raises(kt.KnowtraceError, match=message):
            plot.save(chart, tmp_path / path)
    assert len(list(tmp_path.iterdir())) == 3


def test_the_learning_curve_is_the_logs(example_model):
    points = rows(plot.learning_curve(example_model, SKILL, EXAMPLE), "observed")
    answers = pl.read_csv(EXAMPLE).filter(skill=SKILL).with_columns(j=pl.col("correct").cum_count().over("student"))
    expected = answers.group_by("j").agg(n=pl.len(), right=pl.sum("correct")).sort("j")
    assert points["opportunity", "students"].rows() == expected["j", "n"].rows()
    for point, (_, n, right) in zip(points.to_dicts(), expected.rows(), strict=True):
        wilson = binomtest(right, n).proportion_ci(method="wilson")
        assert [point["observed"], point["low"], point["high"]] == pytest.approx([right / n, *wilson], abs=1e-6)


def test_the_fitted_shapes_are_those_of_fit_curves():
    fitted = kt.fit_curves(EXAMPLE).filter(skill=SKILL).row(0, named=True)
    third = rows(plot.curve_shapes(EXAMPLE, SKILL), "power").row(2, named=True)
    assert third["exponential"] == pytest.approx(
        fitted["asymptote"] - fitted["amplitude"] * math.exp(-2 * fitted["rate"])
    )
    assert third["power"] == pytest.approx(
        fitted["power_asymptote"] - fitted["power_amplitude"] / 3 ** fitted["power_rate"]
    )


def test_a_belief_follows_the_order_column_not_the_rows():
    model = model_of((0.36, 0.1, 0.0, 0.3, 0.05))
    log = pl.DataFrame({"who": "ana", "skill": "k", "correct": [1, -1, 0], "when": [3, 2, 1]})
    points = rows(plot.belief(model, log, "ana", student="who", order="when"), "event")
    assert points["event"].to_list() == ["Prior", "Wrong", "No evidence", "Right"]
    assert points["known"].to_list() == [
        0.36,
        *model.predict(log, student="who", order="when")["known_after"].reverse(),
    ]


def test_mastery_shares(example_model):
    shares = rows(plot.mastery(example_model, EXAMPLE, [SKILL], threshold=0.8), "Mastered").row(0, named=True)
    assert shares["Mastered"] == pytest.approx(
        example_model.mastery(EXAMPLE, 0.8).filter(skill=SKILL)["mastered"].mean()
    )
    assert shares["Mastered"] + shares["Likelier known than not"] + shares["Likelier unknown"] == pytest.approx(1)


def test_the_first_papers_values():
    family = rows(plot.curve_family(PAPER), "learn")
    assert ((0.95 - family["guess"]) * (1 - family["prior"])).to_list() == pytest.approx([0.416] * family.height)
    stable = rows(plot.update_maps(PAPER), "kind").filter(kind="stable")
    assert stable["before"].to_list() == pytest.approx([1.0, 0.107692], abs=1e-6)


def test_the_region_marks_unsafe_skills(tmp_path):
    model = model_of(safe=(0.3, 0.1, 0, 0.2, 0.1), inverted=(0.3, 0.1, 0, 1.0, 0.6), hasty=(0.3, 0.95, 0, 0.2, 0.1))
    points = rows(chart := plot.valid_region(model), "verdict")
    assert set(points.filter(verdict="Error in the audit")["skill"]) == {"inverted", "hasty"}
    assert any("2 of 3 skills with an error" in text for text in texts(chart, tmp_path))


def test_boxes_hold_the_quartiles(comparison):
    box = rows(plot.compared_scores(comparison, "rmse"), "median").filter(fit="plain").row(0, named=True)
    scores = comparison.by_skill.filter(fit="plain")["rmse"]
    assert [box["first"], box["median"], box["third"]] == [scores.quantile(q, "linear") for q in (0.25, 0.5, 0.75)]


def test_lowess_needs_a_range_of_sizes(comparison):
    assert '"loess"' in plot.fit_times(comparison).to_json()
    assert '"loess"' not in plot.fit_times(kt.compare(EXAMPLE, folds=2)).to_json()


def test_many_skills_are_cut_to_a_page():
    chart = plot.parameters(model_of(**{f"k{n}": (0.3, 0.1, 0, 0.2, 0.1) for n in range(60)}))
    assert rows(chart, "estimate")["skill"].n_unique() == 40
    assert "The 40 first of 60 skills" in chart.description


def test_odd_names_stay_text(tmp_path):
    model = model_of(**dict.fromkeys(ODD_NAMES, (0.3, 0.1, 0, 0.2, 0.1)))
    for chart in plot.mastery(model, kt.simulate(model, 5)), plot.parameters(model):
        shown = texts(chart, tmp_path)
        assert {"</script><b>x", "分数の足し算", "constructor", "it's a.b[0]\\", "bell\\x07"} <= set(shown)
        assert any(text.startswith("very long") and len(text) < 80 for text in shown)
    assert "Learning curve: </script><b>x" in texts(plot.learning_curve(model, ODD_NAMES[0]), tmp_path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m: plot.learning_curve(m), "Say which skill"),
        (lambda m: plot.curve(m, "long divison"), 'Did you mean "long division"'),
        (lambda m: plot.belief(m, EXAMPLE, "nobody", SKILL), 'no student "nobody"'),
        (lambda m: plot.parameters(m, []), "skills is empty"),
        (lambda m: plot.parameters("model.json"), "must be a Model"),
        (lambda m: plot.compared_scores(m), "result of compare"),
        (lambda m: plot.curve_family(PAPER | {"learn": 0.7, "forget": 0.7}), "swings"),
        (lambda m: plot.curve_shapes(pl.DataFrame({"student": 1, "skill": 1, "correct": [0, 1]})), "too few"),
        (lambda m: plot.save("chart.png", plot.curve(PAPER)), "a chart and then a path"),
    ],
)
def test_refusals(example_model, make, message):
    with pytest.raises(kt.KnowtraceError, match=message):
        make(example_model)


def test_a_missing_extra_gives_the_install_command(example_model, monkeypatch, tmp_path):
    code = "import sys; sys.modules['altair'] = None; from knowtrace import plot"
    assert (
        "This needs the plot extra"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(kt.KnowtraceError, match="pip install"):
        kt.report(example_model, path=tmp_path / "report.html")
