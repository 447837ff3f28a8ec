"""The kernels against path enumeration, hmmlearn and exact decimals."""

import math
from decimal import Decimal, localcontext

import numba
import numpy as np
import pytest
import reference
from conftest import model_of
from hypothesis import given
from hypothesis import strategies as st
from reference import draw, table

import knowtrace as kt
from knowtrace.kernels import box, lanes
from knowtrace.kernels.climb import sum_in_threads, totals_at
from knowtrace.kernels.likelihood import HITS, LOG_LIKELIHOOD, MISSES

TRUTH = (0.3, 0.15, 0.03, 0.25, 0.1)
parameters = st.tuples(*[st.floats(0.01, 0.99)] * 5)
short_sequences = st.lists(st.lists(st.sampled_from([1, 0, -1]), min_size=1, max_size=7), min_size=1, max_size=25)


def one_pass(sequences, p):
    log, p = kt.read_log(table(sequences), outcomes={1: 1, 0: 0, -1: -1}), np.array(p, float)
    totals = totals_at(log.sequences, log.forests, p[None, :, None])[0, :, 0]
    with np.errstate(invalid="ignore"):
        return totals[LOG_LIKELIHOOD], totals[HITS : HITS + 5] / p - totals[MISSES : MISSES + 5] / (1 - p)


@given(short_sequences, parameters)
def test_likelihood_and_gradient_match_enumeration(sequences, p):
    log_likelihood, gradient = one_pass(sequences, p)
    assert log_likelihood == pytest.approx(sum(math.log(reference.likelihood(p, s)) for s in sequences), abs=1e-9)
    for i in range(5):
        # A complex step gives the derivative without a finite difference's rounding error.
        moved = [value + 1e-30j * (i == j) for j, value in enumerate(p)]
        expected = sum(np.log(reference.likelihood(moved, s)) for s in sequences).imag * 1e30
        assert gradient[i] == pytest.approx(expected, abs=1e-9)


@given(short_sequences, parameters)
def test_predictions_match_enumeration(sequences, p):
    found = model_of(p).predict(table(sequences), outcomes={1: 1, 0: 0, -1: -1})
    expected = [
        (
            reference.likelihood(p, [*s[:i], 1]) / reference.likelihood(p, [*s[:i], -1]),
            reference.known_at(p, [*s[:i], -1], i),
            reference.known_at(p, [*s[: i + 1], -1], i + 1),
        )
        for s in sequences
        for i in range(len(s))
    ]
    np.testing.assert_allclose(found["p_correct", "known_before", "known_after"], expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize(("students", "answers"), [(30, 5), (300, 20), (2000, 13), (9000, 200)])
def test_likelihood_matches_hmmlearn_for_any_word_length_and_number_of_blocks(students, answers):
    sequences = [s[: 1 + i % answers] for i, s in enumerate(draw(TRUTH, students, answers, 1))]
    expected = reference.hmm(TRUTH).score(*reference.hmm_data(sequences))
    assert one_pass(sequences, TRUTH)[0] == pytest.approx(expected, rel=1e-12)
    aligned = lanes.empty_vectors(5)
    aligned[:] = np.array(TRUTH)[:, None]
    forest = kt.read_log(table(sequences)).forests[0]
    assert sum_in_threads(forest, aligned)[LOG_LIKELIHOOD] == pytest.approx(expected, rel=1e-12)


def test_predictions_match_hmmlearn():
    (answers,) = draw(TRUTH, 1, 60, 2)
    scores = [0, *(reference.hmm(TRUTH).score(*reference.hmm_data([answers[: i + 1]])) for i in range(60))]
    p = model_of(TRUTH).predict(table([answers]))["p_correct"].to_numpy()
    np.testing.assert_allclose(np.where(answers, p, 1 - p), np.exp(np.diff(scores)), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    ("p", "answers"),
    [
        ((0.3, 0.1, 0, 0.2, 0.1), [1] * 2000 + [0] * 2000),
        ((0.3, 0.1, 0.01, 0.2, 0.1), [1] * 2000 + [0] * 2000),
        ((0.3, 0.1, 0, 1e-5, 1e-5), [1] * 2000 + [0] * 2600 + [1] * 5),
        ((0.3, 0, 0, 0.2, 0.1), [0] * 2000 + [1] * 3000),
        ((0.3, 0.1, 0, 0.2, 0), [1] * 2000 + [0, 1, 1, 0]),
        (TRUTH, draw(TRUTH, 1, 200_000, 3)[0]),
        ((0.3, 0.1, 0, 0.25, 0.1), draw(TRUTH, 1, 200_000, 3)[0]),
    ],
    ids=["reversal", "forgetful", "sharp", "no learning", "no slips", "long", "long without forgetting"],
)
def test_long_runs_stay_exact(p, answers):
    expected, beliefs = reference.exact_trace(p, answers)
    log_likelihood, gradient = one_pass([answers], p)
    assert log_likelihood == pytest.approx(float(expected), rel=1e-12)
    assert log_likelihood == pytest.approx(reference.hmm(p).score(*reference.hmm_data([answers])), rel=1e-9)
    np.testing.assert_allclose(model_of(p).predict(table([answers]))["known_after"], beliefs, atol=1e-9, rtol=0)
    for i in np.flatnonzero(p):
        with localcontext(prec=50):
            moved = [Decimal(value) + Decimal("1e-20") * int(i == j) for j, value in enumerate(p)]
        slope = (reference.exact_trace(moved, answers)[0] - expected) / (moved[i] - Decimal(p[i]))
        assert gradient[i] == pytest.approx(float(slope), rel=1e-9, abs=1e-9)


@numba.njit
def _logarithms(values):
    for i in range(len(values)):
        lanes.vectors(values)[i] = lanes.log(lanes.vectors(values)[i])


def test_vector_logarithm():
    values = lanes.empty_vectors(1000)
    values[:] = np.concatenate([np.geomspace(1e-300, 1e300, 4000), np.linspace(0.5, 2, 4000)]).reshape(-1, 8)
    expected = np.log(values)
    _logarithms(values)
    np.testing.assert_allclose(values, expected, rtol=1e-15, atol=2e-16)


@numba.njit
def _box_map(limits, shares, p, slopes, gradient):
    box.place(limits, 0.94, lanes.vectors(shares), lanes.vectors(p), lanes.vectors(slopes), np.bool_(False))
    box.pull_back(0.94, lanes.vectors(shares), lanes.vectors(slopes), lanes.vectors(gradient))


@pytest.mark.parametrize(
    "limits",
    [
        [[0, 0, 0, 0, 0], [0.94, 1, 1, 1, 1]],
        [[0.1, 0.3, 0, 0.1, 0.1], [0.9, 1, 0.5, 1, 1]],
        [[0, 0.2, 0, 0, 0.2], [0.9, 0.5, 0.3, 0.6, 0.4]],
    ],
)
def test_box_gradient_matches_finite_differences(limits):
    random = np.random.default_rng(0)
    weights = random.normal(size=(5, 8))

    def value_and_gradient(at):
        shares, p, slopes, gradient = (lanes.empty_vectors(n) for n in (5, 5, box.SLOPES, 5))
        shares[:], gradient[:] = at, weights
        _box_map(np.array(limits, float), shares, p, slopes, gradient)
        return (weights * p).sum(axis=0), gradient

    at = random.uniform(0.05, 0.95, (5, 8))
    for i, step in enumerate(np.eye(5)[:, :, None] * 1e-6):
        expected = (value_and_gradient(at + step)[0] - value_and_gradient(at - step)[0]) / 2e-6
        np.testing.assert_allclose(value_and_gradient(at)[1][i], expected, atol=1e-7)
