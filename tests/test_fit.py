"""The default fit: its optimum, its safety, its options and its determinism."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import reference
from conftest import EXAMPLE, REAL_LOGS, model_of
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_safe, draw, table, values
from scipy import optimize, stats

import knowtrace as kt

PLAIN, FORGETFUL = (0.3, 0.15, 0, 0.25, 0.1), (0.3, 0.15, 0.03, 0.25, 0.1)
HELD_OUT = {
    "assist09": (0.5707, 0.5669),
    "statics": (0.4935, 0.4843),
    "assist15": (0.5276, 0.5262),
    "algebra05": (0.4571, 0.4477),
}


@pytest.mark.parametrize("forgetting", [False, True])
@pytest.mark.parametrize("name", REAL_LOGS)
def test_real_logs_are_predicted_well_and_safely(data, name, forgetting):
    model = kt.fit(data / name / "train.csv", forgetting=forgetting)
    assert reference.log_loss(model.predict(data / name / "test.csv")) < HELD_OUT[name][forgetting] + 0.001
    assert model.params()["status"].str.starts_with("converged").all()
    assert_safe(model)


@pytest.mark.parametrize("name", REAL_LOGS)
def test_real_logs_reach_the_best_known_likelihood(data, name):
    best = pl.read_csv(data / name / "best_log_likelihood.csv", schema_overrides={"skill": pl.String})
    both = kt.fit(data / name / "train.csv", pooling=0).params().join(best, on="skill")
    assert both["answers"].equals(both["answers_right"]) and both.height == best.height
    assert (both["log_likelihood"] > both["log_likelihood_right"] - 0.1).mean() >= 0.98


@pytest.mark.parametrize("stop_after", [None, 3])
@pytest.mark.parametrize("truth", [PLAIN, FORGETFUL])
def test_parameters_are_recovered(truth, stop_after):
    model = kt.fit(table(draw(truth, 50_000, 12, 5, stop_after)), forgetting=truth[2] > 0)
    np.testing.assert_allclose(values(model), truth, atol=0.015)


sequences = st.lists(st.lists(st.sampled_from([1, 1, 0, -1]), min_size=1, max_size=25), min_size=1, max_size=12)


@given(sequences, sequences, st.booleans(), st.sampled_from([0.95, 0.6, 0.999]), st.sampled_from([None, 0]))
def test_any_log_gives_safe_parameters(first, second, forgetting, threshold, pooling):
    log = table(a=first, b=second * 9, c=[[0]])
    assert_safe(kt.fit(log, forgetting=forgetting, threshold=threshold, pooling=pooling))


@given(st.tuples(*[st.floats(0, 1)] * 5), st.booleans())
def test_data_from_degenerate_parameters_gives_safe_ones(truth, forgetting):
    assert_safe(kt.fit(table(draw(truth, 300, 10, 0)), forgetting=forgetting))


intervals = st.lists(st.integers(0, 20).map(lambda n: n / 20), min_size=2, max_size=2).map(sorted)


@given(st.dictionaries(st.sampled_from(reference.NAMES), intervals), st.sampled_from(["valid", "half"]))
def test_any_bounds_are_honoured_or_refused(bounds, constraints):
    log = table(draw((0.5, 0.6, 0.1, 0.6, 0.3), 100, 6, 0))
    try:
        model = kt.fit(log, bounds=bounds, forgetting=True, constraints=constraints)
    except kt.KnowtraceError as error:
        assert "bounds" in str(error)
        return
    assert_safe(model)
    assert all(low <= model.params()[name][0] <= high for name, (low, high) in bounds.items())
    assert constraints == "valid" or values(model)[3:].max() < 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": {"guess": (0, 0.2), "learn": (0.2, 0.9)}},
        {"fixed": {"slip": 0.4, "learn": 0.45}},
        {"bounds": {"learn": (0.6, 1), "slip": (0.25, 1)}, "forgetting": True},
        {"beta_priors": {"learn": (40, 60), "guess": (2, 30)}},
    ],
)
def test_options_give_scipys_constrained_optimum(options):
    answers = draw(FORGETFUL, 200, 6, 1)
    observed = reference.hmm_data(answers)

    def objective(p):
        priors = options.get("beta_priors", {}).items()
        density = sum(stats.beta.logpdf(p[reference.NAMES.index(name)], *shape) for name, shape in priors)
        return reference.hmm(p).score(*observed) + density

    def under_ceiling(p):  # A wrong answer at the ceiling must not lead above it.
        top = 0.94 * (1 - p[2])
        return top - list(reference.wrong_run([top, *p[1:]], 2))[1]

    limits = dict.fromkeys(reference.NAMES, (1e-6, 0.94)) | ({} if "forgetting" in options else {"forget": (0, 0)})
    limits |= options.get("bounds", {}) | {name: (value, value) for name, value in options.get("fixed", {}).items()}
    best = optimize.minimize(
        lambda p: -objective(p) / 100, [0.3, 0.3, 0, 0.1, 0.2], method="SLSQP", bounds=list(limits.values()),
        constraints={"type": "ineq", "fun": under_ceiling}, tol=1e-10,
    )  # fmt: skip
    model = kt.fit(table(answers), pooling=0, **options)
    assert best.success
    assert objective(values(model)) == pytest.approx(-100 * best.fun, abs=0.02)
    assert model.params()["log_likelihood"][0] == pytest.approx(reference.hmm(values(model)).score(*observed))


def test_options_by_skill():
    model = kt.fit(EXAMPLE, fixed={"slip": {"percentages": 0.2}}, bounds={"guess": {"long division": (0.3, 0.4)}})
    rows = model.params().rows_by_key("skill", named=True, unique=True)
    assert rows["percentages"]["slip"] == 0.2 != rows["long division"]["slip"]
    assert rows["long division"]["guess"] == pytest.approx(0.3, abs=1e-4)
    assert (rows["long division"]["status"], rows["percentages"]["status"]) == (
        "converged_on_bound",
        "converged",
    )


def test_no_constraints_can_leave_the_valid_region():
    log = table(draw((0.2, 0.3, 0, 0.9, 0.7), 2000, 10, 0))
    assert values(kt.fit(log, constraints="none"))[3:].sum() > 1.5


def test_pooling_pulls_small_skills_only():
    log = table(big=draw(PLAIN, 5000, 10, 0), small=[[1, 1, 1], [0, 0, 0]])
    plain, pooled = kt.fit(log, pooling=0), kt.fit(log)
    np.testing.assert_allclose(values(pooled, 0), values(plain, 0), atol=0.002)
    assert np.abs(values(pooled, 1) - PLAIN).max() < 0.12 < np.abs(values(plain, 1) - PLAIN).max()
    np.testing.assert_allclose(pooled.pooled, PLAIN, atol=0.03)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fixed": {"slip": 0.4}, "bounds": {"slip": (0, 0.3)}}, "fixed slip=0.4 and bounds slip=0:0.3"),
        ({"fixed": {"slip": 0.5, "guess": 0.5}}, "guess [+] slip under 1"),
        ({"fixed": {"guess": 0.6}, "constraints": "half"}, "guess=0.6.*half"),
        ({"fixed": {"prior": 0.945}}, "prior=0.945.*threshold=0.95"),
        ({"fixed": {"learn": 0.8, "slip": 0.3}}, "keeps learn at 0.658"),
        ({"fixed": {"learn": 0}}, "learn above 0"),
        ({"fixed": {"forget": 0.1}}, "forgetting is off"),
        ({"beta_priors": {"forget": (2, 9)}}, "forgetting is off"),
        ({"fixed": {"slip": 0.1}, "beta_priors": {"slip": (2, 9)}}, "fixed slip=0.1, and beta_priors"),
        ({"fixed": {"slip": {"percentages": 0.4}}, "bounds": {"slip": (0, 0.3)}}, 'for skill "percentages"'),
        ({"fixed": {"slip": {"percentage": 0.1}}}, 'Did you mean "percentages"'),
        ({"fixed": {"slip": 0, "guess": 0}}, "impossible"),
        ({"fixed": {"slips": 0.1}}, "slips"),
        ({"fixed": {"slip": float("nan")}}, "fixed for slip"),
        ({"bounds": {"slip": (0.3, 0.1)}}, "lower bound first"),
        ({"bounds": {"slip": 0.3}}, "pair"),
        ({"beta_priors": {"slip": (0.5, 2)}}, "beta_priors"),
        ({"pooling": -1}, "pooling"),
        ({"threshold": 1}, "threshold"),
        ({"method": "magic"}, "magic"),
        ({"start": "model.json"}, "must be a Model"),
        ({"keep_skills": True}, "no start"),
        ({"forgeting": True}, 'Did you mean "forgetting"'),
    ],
)
def test_bad_options_are_refused_by_name(options, words):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.fit(EXAMPLE, **options)


@pytest.mark.parametrize("answers", [[[0, 1, 0, 1, 1, 0, 1, 1]], [[1] * 5] * 4, [[0] * 5] * 4, [[1], [0]] * 200])
def test_thin_data_gives_valid_parameters_and_a_note(answers):
    model = kt.fit(table(answers))
    assert_safe(model)
    assert model.params()["note"].to_list() == ["thin data"]


def test_one_student_with_200_000_answers():
    model = kt.fit(table(draw(FORGETFUL, 1, 200_000, 0)), forgetting=True)
    np.testing.assert_allclose(values(model)[1:], FORGETFUL[1:], atol=0.015)


def test_each_skill_says_how_its_fit_ended():
    log = table(a=draw(PLAIN, 300, 8, 0), b=[[-1, -1]])
    assert kt.fit(log).params()["status"].to_list() == ["converged", "no_evidence"]
    assert kt.fit(log, iterations=1).params()["status"][0] == "iteration_limit"


def test_a_start_is_used_and_its_other_skills_can_be_kept(example_model):
    log = pl.read_csv(EXAMPLE).filter(skill="percentages")
    best = kt.fit(log, pooling=0)
    np.testing.assert_allclose(values(kt.fit(log, pooling=0, start=best, iterations=1)), values(best), atol=1e-4)
    kept = kt.fit(log, start=example_model, keep_skills=True).params().filter(status="kept")
    assert kept.drop("status").equals(example_model.params().filter(pl.col("skill") != "percentages").drop("status"))
    assert_safe(kt.fit(log, start=model_of(percentages=PLAIN, old=(0.99, 0.9, 0, 0.7, 0.6)), keep_skills=True))


def test_results_depend_on_neither_threads_nor_interleaving(monkeypatch):
    small = {f"k{i}": draw(PLAIN, 40 * i, 9, i, 3) for i in range(1, 30)}
    log = table(dominant=draw(FORGETFUL, 20_000, 120, 0), **small)
    first_turn = np.random.default_rng(0).permutation(20_000)[log["student"]]
    mixed = log.sort(pl.int_range(pl.len()).over("student", "skill"), pl.Series(first_turn))
    models = []
    for threads, rows in ("1", log), ("2", log), ("7", log), ("2", mixed):
        monkeypatch.setenv("KNOWTRACE_THREADS", threads)
        models.append(kt.fit(rows, forgetting=True))
    assert all(model == models[0] for model in models)
    np.testing.assert_allclose(values(models[0])[1:], FORGETFUL[1:], atol=0.005)


def test_fits_in_several_threads_at_once(example_model):
    with ThreadPoolExecutor(4) as pool:
        assert all(model == example_model for model in pool.map(kt.fit, [EXAMPLE] * 8))
