"""van de Sande's results: the closed form, curve fits, fixed points; and smoothing and intervals."""

import math

import numpy as np
import polars as pl
import pytest
import reference
from conftest import model_of
from hypothesis import assume, given
from hypothesis import strategies as st
from reference import NAMES, draw, table
from scipy import optimize

import knowtrace as kt

PAPER = (0.36, 0.1, 0, 0.3, 0.05)
chance = st.floats(0.02, 0.98)
parameters = st.tuples(chance, chance, st.just(0) | chance, chance, chance)


def step(p, belief, right):
    _, learn, forget, guess, slip = p
    known, unknown = belief * (1 - slip if right else slip), (1 - belief) * (guess if right else 1 - guess)
    return (known * (1 - forget) + unknown * learn) / (known + unknown)


def test_the_papers_numbers():
    model = model_of(PAPER)
    assert model.curves().row(0)[1:] == pytest.approx((0.95, 0.416, -math.log(0.9)))
    assert model.fixed_points().row(0)[1:] == pytest.approx((0.107692, 1, 1, -0.046154, 0.928571), abs=1e-6)


def test_a_family_has_one_curve_but_many_traces():
    curve = model_of(PAPER).curves().row(0)[1:]
    assert kt.curve_family(*curve, prior=0.36).row(0) == pytest.approx(PAPER)
    assert kt.curve_family(*curve, guess=0.3).row(0) == pytest.approx(PAPER)
    family = kt.curve_family(*curve, points=6)
    assert (family["guess"][0], family["prior"][-1], family["guess"][-1]) == pytest.approx((0.534, 1 - 0.416 / 0.95, 0))
    members = [model_of(row) for row in family.rows()]
    for member in members:
        np.testing.assert_allclose(member.curve_points()["p_correct"], model_of(PAPER).curve_points()["p_correct"])
    assert len({round(member.mastery(table([[1, 0, 1]]))["known"][0], 3) for member in members}) == 6
    assert kt.curve_family(0.6, -0.2, 0.1)["prior", "guess"].row(-1) == pytest.approx((0.5, 1))
    with pytest.raises(kt.KnowtraceError, match="no single guess"):
        kt.curve_family(*curve, prior=0.9)


@given(parameters)
def test_the_closed_form_equals_the_recursion(p):
    known, learn, forget, guess, slip = p
    _, asymptote, amplitude, rate = model_of(p).curves().row(0)
    for j, *found in model_of(p).curve_points(15).drop("skill").rows():
        right = guess * (1 - known) + (1 - slip) * known
        assert found == pytest.approx([known, right], abs=1e-12)
        if learn + forget < 1:
            assert asymptote - amplitude * math.exp(-rate * j) == pytest.approx(right, abs=1e-12)
        known = known * (1 - forget) + (1 - known) * learn


@given(parameters, st.booleans())
def test_iterating_the_update_reaches_the_stable_point_and_leaves_the_other(p, right):
    assume(abs(p[3] + p[4] - 1) > 0.01)
    name = "right" if right else "wrong"
    stable, unstable = model_of(p).fixed_points()[f"{name}_stable", f"{name}_unstable"].row(0)
    assume(abs(stable - unstable) > 0.05)
    belief = p[0]
    for _ in range(20_000):
        belief = step(p, belief, right)
    assert belief == pytest.approx(stable, abs=1e-9)
    if abs(p[1] + p[2] - 1) > 0.01:
        assert step(p, unstable, right) == pytest.approx(unstable, rel=1e-6)
        assert abs(step(p, unstable + 1e-7, right) - step(p, unstable, right)) > 1e-7


def curve_log(chances, students=1000):
    return table(np.array([np.arange(students) < round(p * students) for p in chances], int).T.tolist())


@pytest.mark.parametrize("criterion", ["likelihood", "squares"])
def test_exact_curves_are_recovered(criterion):
    j = np.arange(15)
    rising, falling, power = 0.95 - 0.416 * 0.9**j, 0.4 + 0.3 * 0.7**j, 0.9 - 0.6 * (j + 1.0) ** -0.7
    found = pl.concat(
        kt.fit_curves(curve_log(chances, 20_000), criterion, prior=0.36) for chances in (rising, falling, power)
    )
    np.testing.assert_allclose(
        found["asymptote", "amplitude", "learn"][:2], [[0.95, 0.416, 0.1], [0.4, -0.3, 0.3]], atol=5e-4
    )
    assert found["power_asymptote", "power_amplitude", "power_rate"].row(2) == pytest.approx((0.9, 0.6, 0.7), abs=1e-3)
    assert found["better"].to_list() == ["exponential", "exponential", "power"]
    assert found["guess"][0] == pytest.approx(0.3, abs=1e-3)


@pytest.mark.parametrize("criterion", ["likelihood", "squares"])
@pytest.mark.parametrize("seed", range(8))
def test_curve_fits_are_as_good_as_scipys(criterion, seed):
    sequences = draw(np.random.default_rng(seed).random(5) ** [1, 2, 4, 2, 2], 12, 9, seed, 4)
    j, right = np.concatenate([np.arange(len(s)) for s in sequences]), np.concatenate(sequences)
    found = kt.fit_curves(table(sequences), criterion).row(0, named=True)
    for prefix, clock in ("", j), ("power_", np.log(j + 1)):

        def loss(x, clock=clock):
            p = x[1] + (x[0] - x[1]) * np.exp(-x[2] * clock)
            return ((right - p) ** 2).sum() if criterion == "squares" else -np.log(np.where(right, p, 1 - p)).sum()

        bounds = [(1e-9, 1 - 1e-9)] * 2 + [(1e-7, 40)]
        best = min(optimize.minimize(loss, [0.5, 0.6, rate], bounds=bounds).fun for rate in (0.01, 0.1, 1, 5))
        asymptote, amplitude, rate = (found[prefix + name] for name in ("asymptote", "amplitude", "rate"))
        assert 0 < asymptote < 1 and asymptote - 1 < amplitude < asymptote
        own = found[prefix + "squares"] if criterion == "squares" else -found[prefix + "log_likelihood"]
        assert own == pytest.approx(loss([asymptote - amplitude, asymptote, rate])) and own < best + 1e-6


def test_two_opportunities_determine_no_curve():
    assert kt.fit_curves(table([[0, 1], [1, -1]])).row(0)[:5] == ("k", 3, 2, None, None)


def test_under_mastery_stopping_the_models_mean_follows_the_observed_curve():
    model = model_of(PAPER)
    found = kt.observed_curves(table(draw(PAPER, 40_000, 9, 0, 3)), model)
    assert found["students"][:3].to_list() == [40_000] * 3 and found["students"][8] < 15_000
    np.testing.assert_allclose(found["predicted"], found["observed"], atol=0.015)
    assert model.curve_points(9)["p_correct"][8] > found["observed"][8] + 0.1


@given(parameters, st.lists(st.sampled_from([1, 0, -1]), min_size=1, max_size=8))
def test_hindsight_matches_enumeration(p, answers):
    found = model_of(p).hindsight(table([[0], answers]))["known_in_hindsight"][1:]
    np.testing.assert_allclose(found, [reference.known_at(p, answers, i) for i in range(len(answers))], atol=1e-12)


@pytest.mark.parametrize("answers", [[1] * 2000 + [0] * 2000, [0] * 1000 + [1] * 2000])
def test_hindsight_on_long_runs_matches_hmmlearn(answers):
    expected = reference.hmm(PAPER).predict_proba(*reference.hmm_data([answers]))[:, 1]
    np.testing.assert_allclose(model_of(PAPER).hindsight(table([answers]))["known_in_hindsight"], expected, atol=1e-9)


@pytest.mark.parametrize("truth", [PAPER, (0.3, 0.15, 0, 0.25, 0.1), (0.3, 0.15, 0.03, 0.25, 0.1)])
def test_intervals_cover_the_truth(truth):
    # Unlike neighbours, so that pooling does not pull toward the truth.
    others = {f"other {i}": (0.55, 0.25, truth[2] * 2, 0.15, 0.15) for i in range(600)}
    log = kt.simulate(model_of(**{f"k{i}": truth for i in range(600)}, **others), 500, 12)
    found = kt.fit(log, forgetting=truth[2] > 0).params().filter(pl.col("skill").str.starts_with("k"))
    for name, value in zip(NAMES, truth, strict=True):
        low, high = found[f"{name}_low"].to_numpy(), found[f"{name}_high"].to_numpy()
        if value:
            assert np.all((low > 0) & (low < found[name].to_numpy()) & (high < 1))
            assert 0.92 <= np.mean((low < value) & (value < high)) <= 0.98
        else:
            assert np.isnan(low).all()


def test_what_the_data_does_not_determine_is_marked():
    found = kt.fit(table(once=[[0], [1]] * 500, plenty=draw(PAPER, 500, 12, 0), tiny=[[0, 1]])).params()
    assert found["undetermined"].to_list() == ["prior, learn, guess, slip", None, "prior, learn, guess, slip"]
    assert found["learn_low"].is_null().to_list() == [True, False, True]
    fixed = kt.fit(table([[0], [1]] * 500), fixed={"guess": 0.2, "slip": 0.1}).params()
    assert fixed["undetermined", "guess_low"].row(0) == ("learn", None)
    assert fixed["prior_high"][0] - fixed["prior_low"][0] == pytest.approx(
        2 * 1.96 * math.sqrt(0.25 / 1000) / 0.7, rel=0.02
    )
