"""Parameters that vary by a column, ability and item difficulty."""

import itertools
import json
import math
import tracemalloc
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from conftest import EXAMPLE, VARIANTS
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import draw_richer, richer_likelihood

import knowtrace as kt
from knowtrace.fitting import richer
from knowtrace.fitting.job import Job
from knowtrace.fitting.objective import Objective
from knowtrace.fitting.options import checked_options
from knowtrace.fitting.pooled import TYPICAL

FULL = {"ability": True, "item_effects": True, "by": {"learn": "group"}}


@pytest.fixture(scope="module")
def simulated():
    log, difficulty = draw_richer(3000, seed=1)
    return log, difficulty, kt.fit(log, **FULL)


def objective_of(log, **options):
    return Objective(Job(kt.read_log(log), checked_options(options)), TYPICAL, None)


@pytest.mark.parametrize(
    "limits", [{}, {"constraints": "none"}, {"bounds": {"slip": (0.05, 0.3)}, "beta_priors": {"learn": (2, 8)}}]
)
@pytest.mark.parametrize("name", VARIANTS)
def test_gradient_matches_finite_differences(mixed_log, name, limits):
    objective, random = objective_of(mixed_log, **VARIANTS[name], **limits), np.random.default_rng(1)
    x = objective.start + random.normal(0, 0.7, len(objective.start))  # Far enough out that the caps act.
    gradient = objective(x)[1]
    for start, stop in itertools.pairwise([0, *objective.ends]):
        for i in random.integers(start, stop, 6):
            step = 1e-6 * (np.arange(len(x)) == i)
            assert gradient[i] == pytest.approx((objective(x + step)[0] - objective(x - step)[0]) / 2e-6, abs=2e-5)


def test_likelihood_matches_enumeration():
    log = draw_richer(12, seed=2, items=3, skills=2, answers=4)[0]
    log = log.with_columns(correct=pl.when(pl.int_range(pl.len()) % 11 == 0).then(-1).otherwise("correct"))
    by = {"prior": "group", "learn": "kind", "forget": "group"}
    model = kt.fit(log, ability=True, drift=0, item_effects=True, forgetting=True, by=by, constraints="none")
    expected = sum(math.log(richer_likelihood(model, own.to_dicts())) for own in log.partition_by("student"))
    assert model.params()["log_likelihood"].sum() == pytest.approx(expected, abs=1e-9)


def test_drift_matches_enumeration_of_ability_paths():
    model = kt.fit(EXAMPLE, ability=True, drift=0.2)
    effects, log = model.effects, pl.DataFrame({"student": 1, "skill": "percentages", "correct": [1, 0, 0, 1]})
    chances = []
    for z in effects.levels:
        p = replace(model, effects=replace(effects, levels=[z], population=[1.0])).predict(log)["p_correct"].to_numpy()
        chances.append(np.where(log["correct"] == 1, p, 1 - p))
    expected = sum(
        effects.population[path[0]]
        * math.prod(0.8 * (a == b) + 0.2 * effects.population[b] for a, b in itertools.pairwise(path))
        * math.prod(chances[level][t] for t, level in enumerate(path))
        for path in itertools.product(range(8), repeat=4)
    )
    p = model.predict(log)["p_correct"].to_numpy()
    assert np.where(log["correct"] == 1, p, 1 - p).prod() == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", VARIANTS)
def test_the_fit_climbs_the_likelihood_that_predictions_have(mixed_log, name, monkeypatch):
    values, maximise = [], richer.maximise

    def watched(objective, *arguments):
        x, converged = maximise(objective, *arguments)
        values.append(objective(x)[0] + 0.5 * (objective.precision * (x - objective.centre) ** 2).sum())
        return x, converged

    monkeypatch.setattr(richer, "maximise", watched)
    assert kt.fit(mixed_log, **VARIANTS[name]).params()["log_likelihood"].sum() == pytest.approx(values[0], abs=1e-8)


def test_simulated_effects_are_recovered(simulated):
    log, difficulty, model = simulated
    items = model.items().sort("skill", pl.col("item").cast(int))["difficulty"].to_numpy().reshape(difficulty.shape)
    assert np.abs((items - items.mean(1)[:, None]) - (difficulty - difficulty.mean(1)[:, None])).mean() < 0.06
    learn = dict(model.classes().filter(by="group").group_by("class").agg(pl.col("learn").mean()).rows())
    assert learn == pytest.approx({"fast": 0.25, "slow": 0.08}, abs=0.02)
    assert np.mean(list(model.effects.skill_loadings.values()), axis=0) == pytest.approx(
        [0.7, 0, -0.4, 0.5, -0.5], abs=0.15
    )
    assert model.effects.drift < 0.005
    abilities = model.abilities(log).join(log.group_by("student").agg(truth=pl.col("ability").first()), "student")
    assert np.corrcoef(abilities["ability"], abilities["truth"])[0, 1] > 0.6
    assert ((abilities["ability"] - abilities["truth"]) / abilities["sd"]).std() == pytest.approx(1, abs=0.1)


def test_drift_is_recovered(simulated):
    drifting = replace(simulated[2], effects=replace(simulated[2].effects, drift=0.05))
    assert kt.fit(kt.simulate(drifting, 3000, 20), **FULL).effects.drift == pytest.approx(0.05, abs=0.015)


def test_simulated_logs_are_calibrated_under_their_model(any_model):
    if any_model.effects:
        any_model = replace(any_model, effects=replace(any_model.effects, drift=0.0))
    rows = any_model.predict(kt.simulate(any_model, 3000, (2, 8), seed=3))
    for _, part in rows.group_by((pl.col("p_correct") * 4).floor()):
        assert part["correct"].mean() == pytest.approx(part["p_correct"].mean(), abs=2 / len(part) ** 0.5)


def test_simulation_stops_just_at_mastery(any_model):
    rows = any_model.predict(kt.simulate(any_model, 100, 15, stop_at_mastery=True)).with_columns(
        mastered=((pl.col("known_after") >= 0.95) & (pl.col("correct").cum_sum() > 0)).over("student", "skill")
    )
    ends = rows.group_by("student", "skill").agg(pl.len(), pl.col("mastered").last(), times=pl.col("mastered").sum())
    assert (
        ends["mastered"].any()
        and (ends["times"] == ends["mastered"]).all()
        and (ends["mastered"] | (ends["len"] == 15)).all()
    )


def test_changing_an_answer_changes_no_prediction_up_to_it(any_model, mixed_log):
    before = any_model.predict(mixed_log)
    for step in 0, 61, 200, 500, 800:
        flipped = pl.when(step=step).then((pl.col("correct") != 1).cast(int)).otherwise("correct")
        after = any_model.predict(mixed_log.with_columns(correct=flipped))
        same = (before["p_correct"] == after["p_correct"]) & (before["known_before"] == after["known_before"])
        assert same.filter(mixed_log["step"] <= step).all() and not same.all()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_no_mix_of_wrong_answers_reaches_the_threshold(mixed_log, seed, forgetting):
    model, random = kt.fit(mixed_log, **VARIANTS["everything"], iterations=1), np.random.default_rng(seed)

    def wild(term):
        return replace(term, offsets={name: random.normal(0, 4, len(term.classes)).tolist() for name in term.offsets})

    effects = replace(
        model.effects,
        terms=list(map(wild, model.effects.terms)),
        loadings=random.normal(0, 2, 5).tolist(),
        skill_loadings={},
    )
    model = replace(model, effects=effects, columns=model.columns | ({} if forgetting else {"forget": [0.0] * 4}))
    wrong = mixed_log.with_columns(student=pl.col("step") % 5, correct=0)
    assert model.predict(wrong).select(pl.max_horizontal("known_before", "known_after")).max().item() <= 0.94 + 1e-12
    assert (model.classes()["guess"] + model.classes()["slip"] < 1).all()
    assert model.fixed_points()["wrong_stable"].max() <= 0.94 + 1e-9
    uncapped = replace(model, effects=replace(effects, ceiling=0.0))
    assert "error" in kt.audit(uncapped)["severity"] and "error" not in kt.audit(model)["severity"]
    assert kt.repair(uncapped).model.effects.ceiling == 0.94


def test_the_audit_finds_classes_that_are_unsafe_only_together(mixed_log):
    model = kt.fit(mixed_log, by={"guess": "kind", "slip": "group"}, constraints="none")
    terms = [replace(t, offsets={name: [1.6] * len(t.classes) for name in t.offsets}) for t in model.effects.terms]
    columns = model.columns | {"guess": [0.2] * 4, "slip": [0.2] * 4, "learn": [0.01] * 4, "prior": [0.3] * 4}
    found = kt.audit(replace(model, columns=columns, effects=replace(model.effects, terms=terms))).filter(
        code="inverted"
    )
    assert found.height == 4 and '"group" at' in found["message"][0] and '"kind" at' in found["message"][0]


def test_rare_classes_stay_near_their_skill_and_unseen_ones_get_its_values(mixed_log):
    log = mixed_log.with_columns(kind=pl.when(step=0).then(pl.lit("rare")).otherwise("kind"))
    model = kt.fit(log, by={"guess": "kind"})
    rare = model.classes().filter(pl.col("class") == "rare").join(model.params(), "skill")
    assert (rare["guess"] - rare["guess_right"]).abs().max() < 0.15
    new, plain = log.with_columns(kind=pl.lit("new")), kt.Model.from_params(model.params())
    assert model.predict(new)["p_correct"].to_numpy() == pytest.approx(plain.predict(new)["p_correct"].to_numpy())
    assert not model.predict(new)["seen"].any() and model.predict(log)["seen"].all()


def test_bounds_and_fixed_values_hold_in_every_class(mixed_log):
    model = kt.fit(mixed_log, item_effects=True, bounds={"guess": {"k0": (0.1, 0.3)}}, fixed={"prior": 0.2})
    assert model.classes().filter(skill="k0")["guess"].is_between(0.1, 0.3).all()
    assert model.classes()["guess"].max() > 0.3 and (model.classes()["prior"] == 0.2).all()


def test_the_fit_is_the_same_for_any_threads_and_interleaving(simulated, monkeypatch):
    log, _, model = simulated
    monkeypatch.setenv("KNOWTRACE_THREADS", "3")
    assert kt.fit(log.sort("student", descending=True, maintain_order=True), **FULL) == model


def test_every_feature_takes_every_model(any_model, mixed_log, tmp_path):
    any_model.save(tmp_path / "model.json")
    assert kt.load(tmp_path / "model.json") == any_model
    rows = any_model.predict(mixed_log)
    last = (
        rows.group_by("student", "skill").agg(pl.col("known_after").last()).sort(pl.col("student").cast(int), "skill")
    )
    assert any_model.mastery(mixed_log)["known"].equals(last["known_after"])
    steps = rows.unique("step").filter(pl.col("correct") >= 0)
    rmse = ((steps["p_correct"] - steps["correct"]) ** 2).mean() ** 0.5
    assert kt.evaluate(any_model, mixed_log).overall["rmse"][0] == pytest.approx(rmse)
    assert kt.practice(any_model, [0.9, 0.95])["mean_answers"].is_between(1, 50).all()
    left = kt.practice_left(any_model, mixed_log)
    assert ((left["mean_answers"] == 0) == left["mastered"]).all()
    assert kt.observed_curves(mixed_log, any_model)["predicted"].is_between(0, 1).all()


def test_compare_prefers_the_true_model(simulated):
    found = kt.compare(simulated[0].filter(pl.col("student").cast(int) < 600), {"plain": {}, "full": FULL}, folds=3)
    assert found.tests.filter(fit="full", against="plain", metric="log_loss")["high"][0] < 0


def test_a_refit_keeps_the_classes_of_kept_skills(mixed_log):
    old = kt.fit(mixed_log, **FULL)
    new = kt.fit(mixed_log.filter(pl.col("skill") != "k1"), **FULL, start=old, keep_skills=True)
    assert new.classes().filter(skill="k1").equals(old.classes().filter(skill="k1"))
    assert new.effects.skill_loadings["k1"] == old.effects.skill_loadings["k1"]


def test_a_long_sequence_and_a_tiny_log():
    long = pl.DataFrame({"student": 1, "skill": 1, "correct": [1] * 2000 + [0] * 2000})
    known = kt.fit(EXAMPLE, ability=True).predict(long.with_columns(skill=pl.lit("percentages")))["known_after"]
    assert known[1999] > 0.999 and known[-1] < 0.5
    for log in long, long.head(1):
        assert np.isfinite(kt.fit(log, ability=True).params()["log_likelihood"][0])


def test_memory_grows_with_rows_plus_classes(simulated):
    random, size = np.random.default_rng(0), 300_000
    log = pl.DataFrame(
        {"student": np.arange(size) // 50, "item": np.arange(size) % 100_000, "correct": random.integers(2, size=size)}
    )
    tracemalloc.start()
    model = kt.fit(log.with_columns(skill=pl.col("item") % 40), item_effects=True, ability=True, iterations=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.effects.terms[0].classes) == 100_000 and peak < 200e6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": {"guess": "correct"}}, "from itself"),
        ({"by": {"learn": "pair:Correct"}}, "from itself"),
        ({"by": {"guess": "first:correct"}}, "only for prior"),
        ({"by": {"prior": "previous:kind"}}, "no answer comes before"),
        ({"by": {"guess": "knid"}}, 'Did you mean "kind"'),
        ({"by": {"forget": "kind"}}, "forgetting is off"),
        ({"by": {"slip": "kind"}, "fixed": {"slip": 0.1}}, "both in fixed and in by"),
        ({"multigs": "kind"}, "pyBKT's option"),
        ({"by": "kind"}, "must map"),
        ({"drift": 0.1}, "needs ability"),
        ({"ability": True, "method": "em"}, "does not take ability"),
        ({"ability": True, "intervals": True}, "plain BKT"),
        ({"item_effects": True, "item": False}, 'no values of "item"'),
    ],
)
def test_refusals(mixed_log, options, words):
    with pytest.raises(kt.KnowtraceError, match=words):
        kt.fit(mixed_log, **options)


def test_what_a_model_cannot_do_is_refused_by_name(simulated, example_model, tmp_path):
    log, _, model = simulated
    for call, words in [
        (lambda: model.predict(log.drop("item")), "no column of items"),
        (lambda: model.predict(log.drop("group")), 'no column "group"'),
        (lambda: model.hindsight(log), "hindsight is for plain"),
        (lambda: kt.export(model, tmp_path / "out.csv"), "export is for plain"),
        (example_model.items, "item_effects"),
        (example_model.classes, "no classes"),
        (lambda: example_model.abilities(EXAMPLE), "no abilities"),
    ]:
        with pytest.raises(kt.KnowtraceError, match=words):
            call()
    assert model.predict(log.drop("item"), item=False)["p_correct"].is_between(0, 1).all()


@pytest.mark.parametrize("damage", [{"drift": 2}, {"levels": [0]}, {"terms": [{}]}, {"limits": None}, {"extra": 1}])
def test_damaged_effects_are_refused(simulated, tmp_path, damage):
    simulated[2].save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"effects": document["effects"] | damage}))
    with pytest.raises(kt.KnowtraceError, match='"effects" is missing or malformed'):
        kt.load(path)


def test_the_command_line(run, mixed_log):
    mixed_log.write_csv("log.csv")
    code, _, said = run("fit", "log.csv", "--ability", "--item-effects", "--by", "prior,learn=group", "-o", "m.json")
    assert code == 0 and "prior and learn by group" in said
    model = kt.fit(mixed_log, ability=True, item_effects=True, by={"prior": "group", "learn": "group"})
    for arguments, table in [
        (["params", "m.json", "--items"], model.items()),
        (["params", "m.json", "--classes"], model.classes()),
        (["mastery", "m.json", "log.csv", "--abilities"], model.abilities(mixed_log)),
        (["mastery", "m.json", "log.csv"], model.mastery(mixed_log)),
        (["audit", "m.json", "--fixed-points"], model.fixed_points()),
    ]:
        assert run(*arguments)[1] == table.write_csv()
    assert "rich" in run("compare", "log.csv", "--fit", "rich: --item-effects", "--folds", "2")[1]


@pytest.mark.parametrize(
    ("name", "least"), [("assist09", 0.783), ("statics", 0.835), ("assist15", 0.726), ("algebra05", 0.815)]
)
def test_held_out_auc_on_real_logs(data, name, least):
    model = kt.fit(data / name / "train.csv", ability=True, item_effects=name != "assist15", forgetting=True)
    assert kt.evaluate(model, data / name / "test.csv").overall["auc"][0] >= least
    assert model.fixed_points()["wrong_stable"].max() < 0.95


@pytest.mark.parametrize(
    "values", [[True, False], [True, None], [7, None], [1e-7, 0.5], [datetime(2024, 1, 1), datetime(2024, 1, 1, 9, 30)]]
)
def test_a_class_is_the_same_by_every_route(tmp_path, values):
    log = pl.read_csv(EXAMPLE).head(400).with_columns(own=pl.Series(values * 200))
    model = kt.fit(log, by={"guess": "own"}, order=False)
    log.write_csv(tmp_path / "polars.csv"), log.to_pandas().to_csv(tmp_path / "pandas.csv", index=False)
    expected = model.predict(log)["p_correct"].to_list()
    for data in log.to_pandas(), log.to_pandas().convert_dtypes(), *tmp_path.iterdir():
        assert list(model.predict(data)["p_correct"]) == expected
    tracer, rows = kt.Tracer(model), log.to_pandas().convert_dtypes()
    found = [tracer.observe(*row[:3], context={"own": row[3]}).p_correct for row in rows.itertuples(index=False)]
    assert found == pytest.approx(expected, abs=1e-12)


def test_pairs_that_read_alike_are_one_class(tmp_path):
    log = pl.DataFrame(
        {"student": [1, 1, 2, 2], "skill": 1, "item": ["a -> b", "c", "a", "b -> c"], "correct": [0, 1] * 2}
    )
    kt.fit(log, by={"learn": "pair:item"}).save(tmp_path / "model.json")
    assert kt.load(tmp_path / "model.json").classes()["class", "answers"].rows() == [("a -> b -> c", 2)]


def test_warnings_about_lost_options_and_unknown_classes(simulated, caplog):
    log, _, model = simulated
    kt.fit(log, start=model, ability=True, iterations=1), model.predict(log.with_columns(group=1))
    assert (
        'fitted with "by" and "item_effects"' in caplog.text and 'none of the log\'s values of "group"' in caplog.text
    )
