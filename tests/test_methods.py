"""EM, the grid, and what all methods have in common."""

import itertools

import numpy as np
import polars as pl
import pytest
import reference
from conftest import EXAMPLE, model_of
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_safe, draw, table, values

import knowtrace as kt

TRUTH, START = (0.3, 0.15, 0.03, 0.25, 0.1), (0.5, 0.3, 0.1, 0.2, 0.2)
METHODS = ["auto", "em", "spectral", "skt", "sem", "grid"]


@pytest.mark.parametrize("iterations", [1, 2, 25])
@pytest.mark.parametrize("forget", [0, 0.1])
def test_plain_em_follows_hmmlearn(iterations, forget):
    answers, start = draw(TRUTH, 100, 14, 0, 4), (0.5, 0.3, forget, 0.2, 0.2)
    oracle = reference.hmm(start, n_iter=iterations, tol=-1).fit(*reference.hmm_data(answers))
    model = kt.fit(
        table(answers), method="em", start=model_of(start), forgetting=forget > 0, constraints="none", pooling=0,
        iterations=iterations, tolerance=0,
    )  # fmt: skip
    moves, emits = oracle.transmat_, oracle.emissionprob_
    np.testing.assert_allclose(
        values(model), [oracle.startprob_[1], moves[0, 1], moves[1, 0], emits[0, 1], emits[1, 0]], atol=1e-8, rtol=0
    )
    np.testing.assert_allclose(model.trace()["log_likelihood"][:-1], oracle.monitor_.history, atol=1e-8, rtol=0)
    assert model.params()["status", "log_likelihood"].row(0) == ("iteration_limit", model.trace()["log_likelihood"][-1])


def assert_never_falls(model):
    assert model.trace().select(pl.col("objective").diff().over("skill").min()).item() > -1e-9


@given(
    st.tuples(*[st.floats(0, 1)] * 5),
    st.booleans(),
    st.sampled_from([0, 4]),
    st.sampled_from(["valid", "half", "none"]),
)
def test_no_em_step_lowers_its_objective(truth, forgetting, pooling, constraints):
    options = {"forgetting": forgetting, "pooling": pooling, "constraints": constraints, "bounds": {"slip": (0.05, 1)}}
    assert_never_falls(kt.fit(table(draw(truth, 60, 8, 0)), method="em", starts=1, tolerance=1e-9, **options))


def test_no_em_step_lowers_its_objective_on_a_real_log(data):
    assert_never_falls(kt.fit(data / "algebra05" / "train.csv", method="em", pooling=0))


@pytest.mark.parametrize("method", ["em", "sem"])
def test_em_reaches_an_optimum_on_the_regions_edge(method):
    log = table(draw((0.2, 0.7, 0, 0.2, 0.45), 500, 8, 0))
    found, best = kt.fit(log, method=method, pooling=0, iterations=3000, tolerance=1e-9), kt.fit(log, pooling=0)
    assert found.params()["status"][0] == "converged_on_bound"
    np.testing.assert_allclose(values(found), values(best), atol=2e-3)


def test_em_starts_are_seeded_and_the_best_wins():
    def objectives(**options):
        return kt.fit(EXAMPLE, method="em", iterations=2, **options).trace().filter(iteration=2)["objective"].to_numpy()

    assert np.array_equal(objectives(seed=1), objectives(seed=1))
    assert not np.array_equal(objectives(seed=1), objectives(seed=2))
    assert (
        np.all(objectives(starts=40) >= objectives(starts=8))
        and objectives(starts=40).sum() > objectives(starts=1).sum()
    )


def test_sem_starts_from_the_spectral_estimate():
    log = table(draw(TRUTH, 2000, 12, 0))
    first = kt.fit(log, method="sem", forgetting=True).trace()["log_likelihood"][0]
    assert first == pytest.approx(kt.fit(log, method="spectral").params()["log_likelihood"][0])
    assert values(kt.fit(log, method="sem"))[2] == 0


def naive_search(sequences, axes, ceiling):
    prior, learn, guess, slip = np.array(np.meshgrid(*axes)).reshape(4, -1) / 1000
    errors = np.where(learn <= ceiling * (1 - slip / (1 - guess)) + 1e-12, 0, np.inf) if ceiling else 0
    for answers in sequences:
        known = prior
        for answer in answers:
            p = known * (1 - slip) + (1 - known) * guess
            if answer >= 0:
                errors = errors + (answer - p) ** 2
                known = known * (1 - slip) / p if answer else known * slip / (1 - p)
            known = known + (1 - known) * learn
    return np.rint(np.array([prior, learn, guess, slip])[:, errors.argmin()] * 1000)


@pytest.mark.parametrize(
    ("sequences", "options", "highs"),
    [
        ([*draw((0.3, 0.2, 0, 0.15, 0.05), 7, 6, 3), [-1, 0, -1, 1]], {}, [940, 999, 300, 100]),
        (
            draw((0.1, 0.9, 0, 0.1, 0.3), 40, 5, 1),
            {"fixed": {"guess": 0.1}, "bounds": {"slip": (0, 0.4)}},
            [940, 999, 0, 400],
        ),
        (
            draw((0.2, 0.3, 0, 0.9, 0.7), 40, 5, 1),
            {"fixed": {"guess": 0.9}, "bounds": {"slip": (0, 0.8)}, "constraints": "none"},
            [999, 999, 0, 800],
        ),
    ],
)
def test_the_grid_agrees_with_a_naive_search(sequences, options, highs):
    ceiling, fixed = 0 if "constraints" in options else 0.94, [options.get("fixed", {}).get("guess", 0) * 1000]
    coarse = naive_search(sequences, [range(10, high + 1, 10) or fixed for high in highs], ceiling)
    near = [
        np.arange(max(1, at - 10), min(high, at + 10) + 1) if high else fixed
        for at, high in zip(coarse, highs, strict=True)
    ]
    found = values(kt.fit(table(sequences), method="grid", **options))[[0, 1, 3, 4]]
    np.testing.assert_allclose(found * 1000, naive_search(sequences, near, ceiling), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_honours_the_shared_options(method):
    log = table(a=draw((0.97, 0.5, 0, 0.7, 0.6), 200, 9, 0), b=draw(TRUTH, 200, 9, 0))
    model = kt.fit(
        log,
        method=method,
        constraints="half",
        threshold=0.8,
        fixed={"slip": {"b": 0.123}},
        bounds={"guess": (0.3, 0.9)},
    )
    assert_safe(model)
    assert model.params()["slip"][1] == 0.123 and model.params()["slip"][0] < 0.5
    assert all(0.3 <= guess < 0.5 for guess in model.params()["guess"])
    observed = reference.hmm_data(draw(TRUTH, 200, 9, 0))
    assert model.params()["log_likelihood"][1] == pytest.approx(reference.hmm(values(model, 1)).score(*observed))


@pytest.mark.parametrize("method", METHODS[1:])
@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from([1, 1, 0, -1]), min_size=1, max_size=14), min_size=1, max_size=20))
def test_every_method_is_safe_on_any_log(method, sequences):
    assert_safe(kt.fit(table(a=sequences, b=[[0]], c=[[-1]]), method=method))


@pytest.mark.parametrize("method", METHODS[1:])
def test_every_method_ignores_threads_and_interleaving(method, monkeypatch, tmp_path):
    log = table(**{f"k{i}": draw(TRUTH, 900, 12, i, 3) for i in range(4)})
    kt.fit(log, method=method).save(tmp_path / "m.json")
    monkeypatch.setenv("KNOWTRACE_THREADS", "1")
    mixed = log.sort(pl.int_range(pl.len()).over("student", "skill"), -pl.col("student"))
    assert kt.fit(mixed, method=method) == kt.load(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        *((method, *option) for method, option in itertools.product(
            ["spectral", "skt", "grid"],
            [("pooling", 2), ("beta_priors", {"learn": (2, 8)}), ("start", model_of(START)), ("iterations", 5)]
        )),
        ("grid", "forgetting", True), ("sem", "start", model_of(START)), ("auto", "seed", 1), ("spectral", "future", 2),
    ],
)  # fmt: skip
def test_an_option_that_a_method_cannot_use_is_refused(method, name, value):
    with pytest.raises(kt.KnowtraceError, match=f"{method}.*does not take {name}"):
        kt.fit(EXAMPLE, method=method, **{name: value})
