"""Simulation, evaluation and comparison."""

import io

import numpy as np
import polars as pl
import pytest
import reference
from conftest import EXAMPLE, model_of
from hypothesis import given
from hypothesis import strategies as st
from reference import table
from scipy import stats
from sklearn import calibration, metrics

import knowtrace as kt

P, Q = (0.3, 0.15, 0.03, 0.25, 0.1), (0.6, 0.2, 0, 0.1, 0.2)


def sequences_of(log):
    return log.group_by("student", "skill", maintain_order=True).agg(pl.all())


def test_simulated_sequences_have_the_models_probabilities():
    log = kt.simulate(model_of(P), students=40_000, answers=3, seed=1)
    counts = sequences_of(log).group_by("correct", "true_state").len()
    expected = [
        dict(reference.path_weights(P, answers))[tuple(states)] * 40_000 for answers, states, _ in counts.rows()
    ]
    assert stats.chisquare(counts["len"], np.multiply(expected, 40_000 / sum(expected))).pvalue > 0.001
    assert sum(expected) > 39_990
    assert log.equals(kt.simulate(model_of(P), 40_000, 3, seed=1)) and not log.equals(
        kt.simulate(model_of(P), 40_000, 3)
    )


def test_simulated_lengths_terms_and_stopping():
    model = model_of(a=P, b=Q)
    varied = kt.simulate(model, answers=(2, 5), terms={"x": 30, "y": 70})
    assert set(sequences_of(varied)["correct"].list.len()) == {2, 3, 4, 5}
    assert varied.group_by("term").agg(pl.col("student").n_unique()).sort("term").rows() == [("x", 30), ("y", 70)]
    for answers in sequences_of(kt.simulate(model, 200, 20, stop_after=3))["correct"]:
        text = "".join(map(str, answers))
        assert text.find("111") == (len(text) - 3 if len(text) < 20 or text.endswith("111") else -1)
    for beliefs in sequences_of(model.predict(kt.simulate(model, 200, 20, threshold=0.9)))["known_after"]:
        assert (beliefs[:-1] < 0.9).all() and (beliefs[-1] >= 0.9 or len(beliefs) == 20)
    with pytest.raises(kt.KnowtraceError, match="limit"):
        kt.simulate(model, 10**8, 100)


def sklearn_scores(rows):
    y, p = rows["correct"], rows["p_correct"]
    return (
        metrics.root_mean_squared_error(y, p),
        metrics.accuracy_score(y, p >= 0.5),
        metrics.roc_auc_score(y, p),
        metrics.log_loss(y, p),
    )


def test_metrics_match_scikit_learn():
    log = pl.read_csv(EXAMPLE).with_columns(
        group=pl.when(pl.col("student") > "s020").then(pl.col("student").str.slice(-1))
    )
    model = kt.fit(log, fixed={"slip": {"percentages": 0.1}})
    result, rows = kt.evaluate(model, log, by="group"), model.predict(log)
    assert result.overall["rmse", "accuracy", "auc", "log_loss"].row(0) == pytest.approx(sklearn_scores(rows))
    for found, column in (result.by_skill, "skill"), (result.by, "group"):
        parts = rows.partition_by(column, as_dict=True)
        assert found.height == len(parts)
        for key, *values in found[column, "rmse", "accuracy", "auc", "log_loss"].rows():
            assert values == pytest.approx(sklearn_scores(parts[key,]))
    observed, predicted = calibration.calibration_curve(rows["correct"], rows["p_correct"], n_bins=10)
    np.testing.assert_allclose(result.calibration["observed", "predicted"].to_numpy().T, [observed, predicted])
    expected_error = np.average(abs(observed - predicted), weights=result.calibration["answers"])
    deviance = -2 * model.params()["log_likelihood"].sum()
    expected = expected_error, 19, deviance + 38, deviance + 19 * np.log(len(log))
    assert result.overall["calibration_error", "parameters", "aic", "bic"].row(0) == pytest.approx(expected)


def test_each_answer_is_scored_once():
    log = pl.DataFrame({"student": "s", "skill": list("abab"), "correct": [1, 1, 0, -1], "step": [1, 1, 2, 3]})
    result = kt.evaluate(model_of(a=P, b=Q), log)
    assert result.overall["answers"][0] == 2
    assert result.by_skill["answers", "auc"].rows() == [(2, 0.0), (1, None)]


@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(["a", "b", "ab"]), st.integers(0, 1)), min_size=1, max_size=15
    ),
    st.data(),
)
def test_changing_an_answer_changes_no_prediction_up_to_it(steps, data):
    rows = [(who, skill, correct, step) for step, (who, skills, correct) in enumerate(steps) for skill in skills]
    log = pl.DataFrame(data.draw(st.permutations(rows)), ["student", "skill", "correct", "step"], orient="row")
    changed = data.draw(st.integers(0, len(steps) - 1))
    flipped = log.with_columns(correct=pl.when(step=changed).then(1 - pl.col("correct")).otherwise("correct"))
    before, after = (
        model_of(a=P, b=Q).predict(rows, order="step", step="step").filter(pl.col("step") <= changed)
        for rows in (log, flipped)
    )
    assert before["p_correct", "known_before"].equals(after["p_correct", "known_before"])


@pytest.fixture(scope="module")
def terms():
    names = ["Fall 2007", "Spring 2008", "Fall 2008", "Spring 2009"]
    return names, kt.simulate(model_of(a=P, b=Q, c=(0.1, 0.3, 0, 0.2, 0.2)), 200, (1, 10), terms=names)


def test_the_papers_protocol_equals_fitting_by_hand(terms):
    names, log = terms
    fits = {"skt": {"method": "skt"}, "refined": {"method": "em", "start": "skt", "forgetting": True}}
    result, predictions, differing = kt.compare(log.sort("term", maintain_order=True), fits, terms="term"), [], []
    for n in 1, 2, 3:
        train, test = log.filter(pl.col("term").is_in(names[:n])), log.filter(term=names[n])
        start = kt.fit(train, method="skt")
        model = kt.fit(train, **fits["refined"] | {"start": start})
        found = result.by_skill.filter(fit="refined", split=names[n])
        np.testing.assert_allclose(found["rmse", "auc"], kt.evaluate(model, test).by_skill["rmse", "auc"])
        assert found[reference.NAMES].equals(model.params()[reference.NAMES])
        means = test.join(train.group_by("skill").agg(p_correct=pl.col("correct").mean()), on="skill")
        baseline = result.by_skill.filter(fit="skill mean", split=names[n])
        assert np.average(baseline["log_loss"], weights=baseline["answers"]) == pytest.approx(
            reference.log_loss(means), abs=1e-3
        )
        predictions.append(model.predict(test))
        differing += (start.mastery(test)["mastered"] != model.mastery(test)["mastered"],)
    assert result.overall["rmse", "accuracy", "auc", "log_loss"].row(1) == pytest.approx(
        sklearn_scores(pl.concat(predictions))
    )
    assert result.disagreement["share"].to_list() == [pl.concat(differing).mean()]
    assert result.overall["seconds"][1] > result.overall["seconds"][0] > 0

    expected = stats.ttest_rel(*(result.by_skill.filter(fit=name)["rmse"] for name in ("refined", "skt")))
    test = result.tests.filter(fit="refined", against="skt", metric="rmse")
    assert test["t", "p_value", "pairs"].row(0) == pytest.approx((expected.statistic, expected.pvalue, 9))


def test_intervals_match_a_plain_bootstrap_of_students(terms):
    names, log = terms
    log = log.with_columns(late=(pl.col("term") != names[0]).cast(int))
    overall = kt.compare(log, terms="late").overall
    rows = kt.fit(log.filter(late=0)).predict(log.filter(late=1)).partition_by("student")
    picks = np.random.default_rng(0).integers(len(rows), size=(400, len(rows)))
    resampled = np.array([sklearn_scores(pl.concat([rows[i] for i in pick])) for pick in picks])
    for name, values in zip(["rmse", "accuracy", "auc", "log_loss"], resampled.T, strict=True):
        found = overall[f"{name}_low", f"{name}_high"].row(0)
        assert found == pytest.approx(np.quantile(values, [0.025, 0.975]), abs=0.5 * values.std())


def test_folds_hold_whole_students_out():
    # Each student has a skill of their own, which the model could only know by having seen them.
    log = pl.concat(table(**{f"k{i}": [[1, 0, 1]]}).with_columns(student=pl.lit(i)) for i in range(10))
    result = kt.compare(log, ["auto", "em"], folds=5)
    assert set(result.by_skill["train_answers"]) == {0} and set(result.times["train_answers"]) == {24}
    assert result.overall["fit", "answers"].rows() == [("auto", 30), ("em", 30), ("skill mean", 30)]
    assert result.by_skill.equals(kt.compare(log.reverse(), ["auto", "em"]).by_skill)


def test_an_unclear_order_of_terms_is_asked_about(terms):
    log = terms[1].with_columns(term=pl.col("student").str.slice(-1).replace_strict({"1": "pilot"}, default="main"))
    with pytest.raises(kt.KnowtraceError, match="term-order"):
        kt.compare(log, terms="term")
    assert kt.compare(log, terms="term", term_order=["pilot", "main"]).protocol.endswith("pilot, main")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"fits": {"a": {"method": "grid", "pooling": 1}}}, 'Fit "a".*pooling'),
        ({"fits": {"a": {"start": "b"}}}, "start"),
        ({"fits": {"a": {"pass_mark": 1}}}, "compare itself"),
        ({"folds": 3, "terms": "skill"}, "one of them"),
        ({"folds": 121}, "121 students"),
        ({"terms": "semester"}, "semester"),
    ],
)
def test_bad_comparisons_are_refused(arguments, words):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.compare(EXAMPLE, **arguments)


def test_the_commands(run, example_model):
    def output(*arguments):
        code, text, messages = run(*arguments)
        assert code == 0, messages
        return pl.read_csv(io.StringIO(text))

    example_model.save("m.json")
    assert output("evaluate", "m.json", EXAMPLE, "--by", "skill").equals(kt.evaluate(example_model, EXAMPLE).by_skill)
    log = output(
        "simulate",
        "m.json",
        *["--students", "40", "--answers", "3:9", "--terms", "a,b", "--stop-after", "3", "--seed", "2"],
    )
    assert log.equals(kt.simulate(example_model, 40, (3, 9), terms=["a", "b"], stop_after=3, seed=2))
    found = output(
        "compare",
        EXAMPLE,
        "--methods",
        "skt",
        "--fit",
        "more: --method em --start skt",
        "--folds",
        3,
        "--fixed",
        "slip=0.1",
    )
    fixed = {"fixed": {"slip": 0.1}}
    fits = {"skt": {"method": "skt", **fixed}, "more": {"method": "em", "start": "skt", **fixed}}
    assert found.drop("seconds").equals(kt.compare(EXAMPLE, fits, folds=3).overall.drop("seconds"))
