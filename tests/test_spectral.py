"""The spectral estimator, and the paper's own procedure."""

import itertools
import math

import numpy as np
import pytest
import reference
from conftest import REAL_LOGS
from reference import draw, table, values

import knowtrace as kt
from knowtrace.fitting.representation import read_off
from knowtrace.fitting.spectral import extract
from knowtrace.kernels.basis import scan
from knowtrace.kernels.moments import Design, gather
from knowtrace.kernels.tree import COUNT, EXAMPLE

TRUTH = (0.3, 0.15, 0.03, 0.25, 0.1)


def error(students, seed, stop_after):
    return np.abs(values(kt.fit(table(draw(TRUTH, students, 12, seed, stop_after)), method="spectral")) - TRUTH).max()


@pytest.mark.parametrize("stop_after", [None, 3, 5])
def test_all_five_parameters_are_recovered_ever_better(stop_after):
    small, middle, large = (
        [error(students, seed, stop_after) for seed in range(3)] for students in (500, 5000, 50_000)
    )
    assert max(large) < 0.015
    assert np.mean(large) < np.mean(middle) < np.mean(small)


@pytest.mark.parametrize(("stop_after", "lead_in"), [(None, []), (3, []), (4, []), (None, [-1, -1])])
@pytest.mark.parametrize("truth", [TRUTH, (0.6, 0.05, 0.1, 0.1, 0.3)])
def test_population_moments_give_the_exact_parameters(truth, stop_after, lead_in):
    def stopped(answers):
        ends = [end for end in range(1, 8) if stop_after and answers[:end][-stop_after:] == (1,) * stop_after]
        return (*lead_in, *answers[: min(ends, default=7)])

    sequences = sorted({stopped(answers) for answers in itertools.product([0, 1], repeat=7)})
    log = kt.read_log(table(sequences))
    paths = log.forests[0].paths.astype(float)
    paths[:, COUNT] = [1e9 * reference.likelihood(truth, sequences[int(i)]) for i in paths[:, EXAMPLE]]
    moments, _ = gather(log.sequences, log.forests[0]._replace(paths=paths), Design(4, 1, padded=False))
    estimate, usable = extract(moments, np.array([[[0.0] * 5, [1.0] * 5]]))
    assert usable[0]
    np.testing.assert_allclose(estimate[0], truth, atol=1e-8, rtol=0)


@pytest.mark.parametrize(("name", "target"), list(zip(REAL_LOGS, [0.5700, 0.4942, 0.5287, 0.4540], strict=True)))
def test_real_logs(data, name, target):
    model = kt.fit(data / name / "train.csv", method="spectral")
    assert reference.log_loss(model.predict(data / name / "test.csv")) < target + 0.003
    reference.assert_safe(model)


@pytest.mark.parametrize("method", ["spectral", "skt"])
def test_skills_that_fall_back_say_so(method):
    model = kt.fit(table(a=draw(TRUTH, 3000, 12, 0), b=[[1, 0]], c=[[1] * 9] * 50), method=method)
    assert (model.params()["status"] == "fallback").to_list() == [False, True, True]
    assert "no usable estimate" in repr(model)


def test_the_scan_on_a_case_worked_by_hand():
    # An HMM with learn 0.2, forget 0.1, guess 0.3 and slip 0.2, in the basis where s is P(known). Its observation
    # matrix has a stray 0.05 off the diagonal. The states run from 0.1 to 0.9, and the initial one is 0.5.
    to_s = np.array([[1, 1], [0, 1.0]])
    transition = to_s @ np.array([[0.8, 0.1], [0.2, 0.9]]) @ np.linalg.inv(to_s)
    right = to_s @ np.array([[0.3, 0.05], [0, 0.8]]) @ np.linalg.inv(to_s)
    # Four steps of 0.1 fix the first point at 0. A state s moves to 0.2 + 0.7 s, so with the second point at b,
    # learn is 0.2 / b and forget 0.3 - 0.2 / b. That is negative at 0.6, and first a probability at 0.7.
    unknown, known, found = scan(transition, right, 0.1, 0.5, 0.9, 4)
    assert (unknown, known, found) == (pytest.approx(0), pytest.approx(0.7), True)
    # The state at 0.7 is (0.3, 0.7), which becomes (0.125, 0.56): 0.8 of itself, and an off-diagonal rest.
    parameters = read_off(transition[None], right[None], np.array([unknown]), np.array([known]))
    np.testing.assert_allclose(np.ravel(parameters), [2 / 7, 0.3 - 2 / 7, 0.3, 0.2])
    # With states only up to 0.6, forget stays negative; the last step comes closest.
    assert scan(transition, right, 0.025, 0.5, 0.6, 4) == (pytest.approx(0), pytest.approx(0.6), False)


@pytest.mark.parametrize(("past", "future"), [(10, 6), (2, 1), (18, 12)])
def test_the_representation_matches_one_built_row_by_row(past, future):
    sequences = [s[: 1 + i % 25] for i, s in enumerate(draw(TRUTH, 150, 25, 4))]
    mean, rows = np.concatenate(sequences).mean(), []
    for answers in sequences:
        padded = [None] * past + answers + [None] * (future + 1)
        for t in range(past, past + len(answers) + 1):
            phi = [1, *(x == o for x in reversed(padded[t - past : t]) for o in (0, 1))]
            now, after = ([1, *(0 if x is None else x - mean for x in padded[i : i + future])] for i in (t, t + 1))
            rows.append((phi, now, after, padded[t]))
    phi, now, after, symbols = (np.array(column) for column in zip(*rows, strict=True))
    whiten = np.linalg.inv(np.linalg.cholesky(phi.T @ phi + np.diag([0] + [5] * 2 * past))).T
    left, singular, _ = np.linalg.svd((now.T @ phi @ whiten)[1:, 1:])
    u = np.array([[1] + [0] * future, [0, *left[:, 0] * np.sign(left[:, 0].sum())]])
    inverse = np.linalg.pinv(u @ now.T @ phi @ whiten)

    learned = kt.fit(table(sequences), method="skt", past=past, future=future).psr("k")
    for name, symbol in ("wrong", 0), ("right", 1), ("end", None):
        expected = u @ (after.T * (symbols == symbol)) @ phi @ whiten @ inverse
        np.testing.assert_allclose(learned.operators[name], expected, atol=1e-9)
    np.testing.assert_allclose(learned.singular_values, singular / math.sqrt(len(rows)), atol=1e-9)
    states = (u @ now.T @ phi @ whiten @ whiten.T @ phi.T)[1]
    np.testing.assert_allclose(np.sort(np.repeat(*learned.states["state", "positions"])), np.sort(states), atol=1e-9)
    assert learned.initial_state == pytest.approx([1, states[0]])
    assert learned.states["history", "positions"].row(0) == ("." * past, 150)
    assert learned.states["history"][1] == "." * (past - 1) + "0"
