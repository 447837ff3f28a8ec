"""The audit, its repair, other tools' files, and the cost of a threshold."""

import io
import itertools
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from conftest import EXAMPLE, model_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import NAMES, table, values
from scipy import optimize
from test_properties import PAPER, parameters, step

import knowtrace as kt


def codes(model, **options):
    return set(kt.audit(model, **options)["code"])


def run_of(p, right):
    return list(itertools.accumulate(range(3000), lambda belief, _: step(p, belief, right), initial=p[0]))


@settings(max_examples=300)
@given(parameters, st.sampled_from([0.6, 0.95]))
def test_each_fixed_code_is_raised_exactly_when_the_update_misbehaves(p, threshold):
    wrong, right, alone = run_of(p, False), run_of(p, True), (0.5, 0, 0, *p[3:])
    shown = {
        "inverted": step(alone, 0.5, False) - step(alone, 0.5, True),
        # With forgetting, knowing is then no better start than not knowing; without, wrong answers never count.
        "learn_too_high": step(p, 0, False) - step(p, 1, False)
        if p[2]
        else (step(p, 1 - 1e-7, False) - 1 + 1e-7) * 1e7,
        "mastery_without_success": max(wrong) - threshold,
        "mastery_unreachable": threshold - max(right[1:]) if p[2] else -1,
    }
    assume(all(abs(margin) > 1e-3 for margin in shown.values()))
    assert codes(model_of(p), threshold=threshold) & shown.keys() == {code for code in shown if shown[code] > 0}


@pytest.mark.parametrize(
    ("p", "code", "words"),
    [
        ((0.5, 0.55, 0, 0.3, 0.3), "mastery_without_success", "gets {} answers wrong, and none right"),
        ((0.3, 0.1, 0.1, 0.2, 0.1), "mastery_unreachable", "only to 0.875"),
        ((0.3, 0.1, 0, 0.7, 0.3), "inverted", "add up to 1"),
        ((0.3, 0.5, 0, 0.4, 0.3), "learn_too_high", "limit of 0.5"),
        ((0.3, 0.1, 0, 0.5, 0.1), "high_guess", "50%"),
        ((0.3, 0.1, 0, 0.1, 0.6), "high_slip", "60%"),
        ((0.3, 0, 0, 0.1, 0.1), "no_learning", "hardly teaches"),
        ((0.05, 0.3, 0, 0.2, 0.1), "wrong_answer_raises", "0.050 to 0.305"),
        ((0.8, 0.1, 0, 0.1, 0.1), "single_answer_mastery", "0.800 to 0.976"),
    ],
)
def test_findings_say_what_happens(p, code, words):
    needed = next((n for n, belief in enumerate(run_of(p, False)) if belief >= 0.95), None)
    assert words.format(needed) in kt.audit(model_of(p)).filter(code=code)["message"][0]
    assert kt.audit(model_of(PAPER)).is_empty()


def test_findings_about_the_fit():
    assert "thin_data" in codes(kt.fit(table([[0, 1]])))
    assert "not_converged" in codes(kt.fit(EXAMPLE, iterations=1))
    assert "on_bound" in codes(kt.fit(EXAMPLE, bounds={"slip": (0, 0.01)}))
    assert "undetermined" in codes(kt.fit(table(reference.draw((0.5, 0.1, 0, 0.6, 0.4), 100, 3, 0))))


def test_corners_give_findings_and_no_nan():
    corners = list(itertools.product([0, 0.5, 1], repeat=5))
    model = model_of(**{str(i): p for i, p in enumerate(corners)})
    inverted = kt.audit(model).filter(code="inverted")["skill"].cast(int).to_list()
    assert inverted == [i for i, p in enumerate(corners) if p[3] + p[4] >= 1]
    log = table(**{skill: [[1, 0, -1, 1]] for skill in model.skills})
    for found in (
        model.fixed_points(),
        model.curves(),
        model.curve_points(3),
        kt.practice(model, streaks=2),
        model.hindsight(log),
    ):
        assert not found.select(pl.any_horizontal(pl.col(pl.Float64).is_nan().any())).item()
    assert "nan" not in "".join(kt.audit(model)["message"])
    reference.assert_safe(
        kt.Model.from_params(kt.repair(model).model.params().with_columns(pl.col("guess", "slip").clip(1e-300)))
    )


@given(parameters)
def test_a_repair_is_safe_and_nearest(p):
    repaired, changes = kt.repair(model_of(a=p, b=PAPER))
    new = values(repaired)
    assert kt.audit(repaired).filter(severity="error").is_empty() and tuple(values(repaired, 1)) == PAPER
    assert changes.rows() == [("a", name, old, now) for name, old, now in zip(NAMES, p, new, strict=True) if old != now]
    if kt.audit(model_of(p)).filter(severity="error").is_empty():
        assert changes.is_empty()
        return

    def room(x):
        top = 0.94 * (1 - x[2])
        return [top - step(x, top, False), 0.9999 - x[3] - x[4]]

    bounds = [(0, 0.94), (1e-4, 1), (0, 0.99 * (p[2] > 0)), (0, 0.999), (0, 0.999)]
    best = optimize.minimize(
        lambda x: ((x - p) ** 2).sum(), PAPER, bounds=bounds, constraints={"type": "ineq", "fun": room}
    )
    assume(best.success)
    assert np.linalg.norm(new - p) < np.sqrt(best.fun) + 2e-3


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pybkt_assist09.csv", (149, 5, 18, 24)),
        ("hmm_scalable_assist09.txt", (149, 0, 17, 19)),
        ("oatutor.json", (1233, 0, 0, 0)),
    ],
)
def test_real_parameter_files(data, name, expected):
    model = kt.load(data / "parameters" / name)
    found = kt.audit(model)["code"].to_list()
    assert (len(model.skills), *map(found.count, ["inverted", "learn_too_high", "mastery_without_success"])) == expected


PYBKT = "skill,param,class,value\n" + "".join(
    f"007,{name},default,{value}\n"
    for name, value in zip(["prior", "learns", "forgets", "guesses", "slips"], PAPER, strict=True)
)
HMM = (
    "SolverId\t1.1\nnK\t1\nnG\t9\nnS\t2\nnO\t2\nnZ\t1\nNull skill ratios\t  1.0\t  0.0\n"
    "0\t007\nPI\t0.36\t0.64\nA\t1.0\t0.0\t0.1\t0.9\nB\t0.95\t0.05\t0.3\t0.7\n"
)
OATUTOR = json.dumps({"007": {"probMastery": 0.36, "probTransit": 0.1, "probSlip": 0.05, "probGuess": 0.3}})


@pytest.mark.parametrize(
    "content",
    [
        PYBKT,
        HMM,
        HMM.replace("\n", "\r\n"),
        OATUTOR,
        OATUTOR.encode("utf-16"),
        "Skill;Prior;Learn;Guess;Slip\n007;0,36;10%;0,3;0,05\n;;;;\n",
    ],
)
def test_other_tools_files(write, content):
    assert kt.load(write(content, "parameters.txt")).parameters() == {"007": PAPER}


def test_pybkts_table_in_memory():
    params = pd.read_csv(io.StringIO(PYBKT), dtype={"skill": str}).set_index(["skill", "param", "class"])
    assert kt.Model.from_params(params).parameters() == {"007": PAPER}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps({}), "pickle"),
        (PYBKT + "007,guesses,hard,0.1\n", "multigs"),
        (HMM.replace("1.1", "2.1"), "by skill"),
        (HMM[:-9], "cut short"),
        (HMM.replace("nK\t1", "nK\t2"), "cut short"),
        (OATUTOR.replace("probSlip", "slip"), "slip .* is missing"),
        (OATUTOR[:-1] + ', "007": {}}', "twice"),
        ("skill,prior,learn,forgets,guess,slip\nk,.1,.1,.1,.1,.1\n", 'call it "forget"'),
        ("{}", "neither"),
        ("[1, 2]", "not a model"),
    ],
)
def test_files_that_cannot_be_taken(write, content, words):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.load(write(content, "parameters.txt"))


def test_export(tmp_path, example_model):
    for name in "oatutor.json", "table.csv":
        kt.export(example_model, tmp_path / name)
        assert kt.load(tmp_path / name).parameters() == example_model.parameters()
    kt.export(model_of(**{"007": PAPER}), tmp_path / "oatutor.json")
    with pytest.raises(kt.KnowtraceError, match="no forgetting"):
        kt.export(model_of((0.3, 0.1, 0.01, 0.2, 0.1)), tmp_path / "oatutor.json")
    assert json.loads((tmp_path / "oatutor.json").read_text()) == json.loads(OATUTOR)


def enumerated_practice(p, cap, stops):
    stopping, unready, over_practice = np.zeros(cap), 0, 0
    going = [[]]
    for n in range(cap):
        over_practice += sum(reference.likelihood(p, [*s, -1]) * reference.known_at(p, [*s, -1], n) for s in going)
        longer, going = [[*s, answer] for s in going for answer in (0, 1)], []
        for s in longer:
            share, known = reference.likelihood(p, s), reference.known_at(p, [*s, -1], n + 1)
            if stops(s, known):
                stopping[n], unready = stopping[n] + share, unready + share * (1 - known)
            else:
                going.append(s)
    return stopping, unready, over_practice


@settings(max_examples=25)
@given(parameters)
def test_practice_matches_enumeration(p):
    options = {"thresholds": [0.8137], "streaks": [2], "cap": 5}
    summary, shares = kt.practice(model_of(p), **options), kt.practice(model_of(p), **options, distribution=True)
    rules = lambda s, known: known >= 0.8137 and 1 in s, lambda s, known: s[-2:] == [1, 1]
    for row, found, stops in zip(
        summary.iter_rows(named=True), shares["share"].to_numpy().reshape(2, 5), rules, strict=True
    ):
        stopping, unready, over_practice = enumerated_practice(p, 5, stops)
        np.testing.assert_allclose(found, stopping, atol=1e-12)
        left = 1 - stopping.sum()
        expected = stopping @ np.arange(1, 6) + 5 * left, over_practice, left
        assert (row["mean_answers"], row["over_practice"], row["still_going"]) == pytest.approx(expected, abs=1e-12)
        assert row["false_mastery"] == (pytest.approx(unready / stopping.sum()) if stopping.sum() else None)


@pytest.mark.parametrize("p", [PAPER, (0.1, 0.02, 0, 0.45, 0.3), (0.2, 0.05, 0.01, 0.3, 0.2)])
@pytest.mark.parametrize("rule", [{"threshold": 0.95}, {"stop_after": 5}])
def test_practice_matches_simulation_on_long_horizons(p, rule):
    model = model_of(p)
    log = kt.simulate(model, 60_000, 80, **rule).group_by("student").agg(pl.len(), pl.col("true_state").sum())
    found = kt.practice(model, streaks=5, cap=80).row("stop_after" in rule, named=True)
    for name, simulated in ("mean_answers", log["len"]), ("over_practice", log["true_state"]):
        assert found[name] == pytest.approx(simulated.mean(), abs=4 * simulated.std() / 60_000**0.5)
    assert found["median_answers"] == pytest.approx(log["len"].median(), abs=1)
    assert found["still_going"] <= (log["len"] == 80).mean() + 0.005


def test_practice_marks_a_threshold_that_wrong_answers_reach():
    found = kt.practice(model_of((0.3, 0.52, 0, 0.3, 0.3)), thresholds=[0.9, 0.95], streaks=[3])
    assert found["wrong_answers_reach"].to_list() == [True, False, False]


def test_practice_left_continues_from_a_students_belief():
    log = table([[1, 1, 1], [0, 0], [1], [0, 0]])
    found = kt.practice_left(model_of(PAPER), log)
    assert (
        found["mean_answers"][0] == 0
        and found["mean_answers"][1] == found["mean_answers"][3] > found["mean_answers"][2]
    )
    from_there = kt.practice(model_of((found["known"][1], *PAPER[1:])))
    assert found["mean_answers"][1] == from_there["mean_answers"][0]
    assert kt.practice_left(model_of(PAPER), log, students=[0]).equals(found[:1])
    with pytest.raises(kt.KnowtraceError, match='no student "9"'):
        kt.practice_left(model_of(PAPER), log, students="9")


def test_the_commands(run, example_model):
    example_model.save("m.json")
    model_of(a=PAPER, b=(0.5, 0.6, 0, 0.3, 0.3)).save("bad.json")
    assert [run("audit", name)[0] for name in ("m.json", "bad.json", "absent.json")] == [0, 1, 2]
    assert "b,learn,0.6," in run("audit", "bad.json", "--repair", "good.json")[1]
    assert run("audit", "good.json")[0] == run("export", "m.json", "-o", "tutor.json")[0] == 0
    assert kt.load("tutor.json").parameters() == example_model.parameters()
    for arguments, expected in (
        (["audit", "m.json", "--fixed-points"], example_model.fixed_points()),
        (["curves", "m.json"], example_model.curves()),
        (["curves", "m.json", "--opportunities", 3], example_model.curve_points(3)),
        (["curves", "m.json", "--family", "add fractions"], kt.curve_family(*example_model.curves().row(0)[1:])),
        (["curves", "m.json", EXAMPLE], kt.observed_curves(EXAMPLE, example_model)),
        (["curves", EXAMPLE, "--criterion", "squares", "--guess", 0.2], kt.fit_curves(EXAMPLE, "squares", guess=0.2)),
        (["predict", "m.json", EXAMPLE, "--hindsight"], example_model.hindsight(EXAMPLE)),
        (
            ["practice", "m.json", "--thresholds", "0.9,0.98", "--streaks", 3],
            kt.practice(example_model, [0.9, 0.98], 3),
        ),
        (["practice", "m.json", EXAMPLE, "--students", "s001"], kt.practice_left(example_model, EXAMPLE, "s001")),
    ):
        assert run(*arguments, "-o", "out.parquet")[0] == 0
        assert pl.read_parquet("out.parquet").equals(expected)
