"""The live tracer, saved states, `diff`, and the test vectors for ports."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from conftest import EXAMPLE, REAL_LOGS, ROOT, VARIANTS, model_of
from reference import NAMES, draw, exact_trace, table

import knowtrace as kt


def observe_all(tracer, log):
    steps = log.partition_by("step") if "step" in log.columns else ([row] for row in log.to_dicts())
    for step in steps:
        rows = step if isinstance(step, list) else step.to_dicts()
        row, skills = rows[0], [own["skill"] for own in rows]
        question = row["student"], skills if len(skills) > 1 else skills[0]
        chance = tracer.p_correct(*question, row.get("item"), row)
        found = tracer.observe(*question, row["correct"], row.get("item"), row)
        assert chance == found.p_correct
        yield from [found] * len(rows)


def assert_agrees(observed, predicted):
    for name in "p_correct", "known_before", "known_after":
        ours = pl.Series([getattr(found, name) for found in observed])
        assert (ours - predicted[name]).abs().max() < 1e-12


def assert_same_mastery(tracer, mastery):
    for (student,), own in mastery.group_by("student"):
        found = {row.skill: row for row in tracer.mastery(student)}
        assert len(found) == own.height
        for _, skill, answers, known, mastered, _ in own.rows():
            assert found[skill] == (skill, answers, pytest.approx(known, abs=1e-12), mastered)


def test_the_tracer_agrees_with_predict(any_model, mixed_log):
    log = mixed_log.with_columns(pl.col("skill").replace("k2", "new"), pl.col("item").replace("3", "new"))
    assert_agrees(list(observe_all(tracer := kt.Tracer(any_model), log)), any_model.predict(log))
    assert_same_mastery(tracer, any_model.mastery(log))
    assert_same_mastery(kt.Tracer.from_log(any_model, log), any_model.mastery(log))


@pytest.mark.parametrize("richer", [False, True])
@pytest.mark.parametrize("name", REAL_LOGS)
def test_the_tracer_agrees_on_real_logs(data, name, richer):
    log = pl.read_csv(data / name / "test.csv").head(5000)
    model = kt.fit(log, forgetting=richer, ability=richer, item_effects=richer and "item" in log.columns)
    assert_agrees(list(observe_all(kt.Tracer(model), log)), model.predict(log))


def test_tracing_and_predict_go_on_from_a_saved_state(any_model, mixed_log, tmp_path):
    earlier, later = mixed_log.filter(pl.col("step") < 400), mixed_log.filter(pl.col("step") >= 400)
    expected, live = any_model.predict(mixed_log).tail(len(later)), kt.Tracer(any_model)
    list(observe_all(live, earlier))
    for tracer in live, kt.Tracer.from_log(any_model, earlier):
        tracer.save(tmp_path / "state.json")
        restored = kt.Tracer.restore(any_model, tmp_path / "state.json")
        continued = any_model.predict(later, state=restored)
        assert (continued["p_correct"] - expected["p_correct"]).abs().max() < 1e-12
        assert_agrees(list(observe_all(restored, later)), expected)
        assert_same_mastery(restored, any_model.mastery(mixed_log))


def test_a_state_keeps_a_belief_that_rounds_to_one():
    tracer = kt.Tracer(model := model_of(p := (0.3, 0.1, 0, 0.25, 0.1)))
    for _ in range(2000):
        tracer.observe("ana", "k", True)
    tracer = kt.Tracer.restore(model, json.loads(json.dumps(tracer.state())))
    expected = exact_trace(p, [1] * 2000 + [0] * 2000)[1][2000:]
    assert model.predict(table([[0] * 2000]).with_columns(student=pl.lit("ana")), state=tracer)[
        "known_after"
    ].to_list() == pytest.approx(expected)
    assert [tracer.observe("ana", "k", False).known_after for _ in range(2000)] == pytest.approx(expected)


def test_mastery_needs_a_right_answer_and_practice_lists_the_rest():
    tracer = kt.Tracer(model_of(a=(0.3, 0.3, 0, 0.2, 0.1), b=(0.3, 0.3, 0, 0.2, 0.1)))
    studied = [tracer.observe(7.0, "a", -1) for _ in range(20)][-1]
    assert studied.known_after > 0.99 and not studied.mastered and tracer.needs_practice("7") == ["a", "b"]
    assert tracer.observe(7, ["a", "a"], np.True_).mastered and tracer.needs_practice(" 7") == ["b"]
    tracer.erase(7)
    assert tracer.mastery(7) == []


def test_ability_follows_the_answers(mixed_log):
    model = kt.fit(mixed_log, ability=True)
    tracer, expected = kt.Tracer.from_log(model, mixed_log), model.abilities(mixed_log)
    assert [tracer.ability(name) for name in expected["student"]] == pytest.approx(expected["ability"].to_list())
    assert tracer.ability("new") == 0


@pytest.mark.parametrize("options", [{}, {"ability": True}])
def test_threads_lose_no_answer(options):
    tracer, interval = kt.Tracer(kt.fit(EXAMPLE, **options)), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: [tracer.observe("ana", "percentages", 0) for _ in range(2000)], range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert tracer.mastery("ana")[0].answers == 8000


def test_tracing_imports_nothing_heavy(mixed_log, tmp_path):
    kt.fit(mixed_log, ability=True, item_effects=True).save(tmp_path / "model.json")
    code = (
        "import sys, knowtrace as kt; kt.Tracer(kt.load('model.json')).observe('ana', 'k0', True, '1');"
        "assert not {'numba', 'numpy', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_refusals(example_model, mixed_log, write):
    tracer, other = kt.Tracer(example_model), kt.fit(mixed_log, **VARIANTS["groups"])
    tracer.observe("ana", "percentages", 1)
    state = tracer.state()
    for call, words in [
        (lambda: tracer.observe("ana", "percentages", 0.9), "correct must be"),
        (lambda: tracer.observe("ana", "percentages", "0"), "correct must be"),
        (lambda: tracer.observe(None, "percentages", 1), "student is blank"),
        (lambda: tracer.observe("ana", [], 1), "skill is blank"),
        (lambda: kt.Tracer(other).observe("ana", "k0", 1), 'vary with "group"'),
        (lambda: kt.Tracer.restore(other, state), "other parameters"),
        (lambda: other.predict(mixed_log, state=tracer), "other parameters"),
        (lambda: kt.Tracer.restore(example_model, write(json.dumps(state)[:-9])), "cut short"),
        (lambda: kt.Tracer.restore(example_model, state | {"version": 2}), "Upgrade"),
        (lambda: kt.Tracer.restore(example_model, state | {"students": {"a": {"k": [2, 0, 0, 0, 0]}}}), "damaged"),
    ]:
        with pytest.raises(kt.KnowtraceError, match=words):
            call()
    assert tracer.state() == state


def test_the_command_line_saves_and_uses_a_state(run, example_model):
    log = pl.read_csv(EXAMPLE)
    example_model.save("m.json"), log.head(2000).write_csv("a.csv"), log.slice(2000).write_csv("b.csv")
    assert run("mastery", "m.json", "a.csv", "--save-state", "state.json")[0] == 0
    found = pl.read_csv(run("predict", "m.json", "b.csv", "--state", "state.json")[1].encode())
    assert found["p_correct"].equals(example_model.predict(log)["p_correct"].slice(2000))


def test_the_vectors_for_ports_are_right():
    cases = json.loads((ROOT / "examples" / "test_vectors.json").read_text())["cases"]
    assert len(cases) >= 6
    for case in cases:
        p = [case["parameters"][name] for name in NAMES]
        tracer, answers = kt.Tracer(model_of(p, case["threshold"])), [step["correct"] for step in case["steps"]]
        assert [step["known_after"] for step in case["steps"]] == pytest.approx(exact_trace(p, answers)[1], abs=1e-12)
        for step in case["steps"]:
            assert {"correct": step["correct"], **tracer.observe("s", "k", step["correct"])._asdict()} == pytest.approx(
                step, abs=1e-12
            )


def test_diff_flags_about_one_unchanged_parameter_in_twenty():
    truth = model_of(**{f"k{i}": (0.3, 0.15, 0, 0.2, 0.1) for i in range(200)})
    old, new = (kt.fit(kt.simulate(truth, 800, 10, seed=seed)) for seed in (1, 2))
    assert 0.02 < kt.diff(old, new).parameters["beyond_uncertainty"].mean() < 0.07


def test_diff(run):
    steady, old_p, new_p = (0.3, 0.15, 0, 0.2, 0.1), (0.3, 0.05, 0, 0.2, 0.1), (0.3, 0.3, 0, 0.2, 0.1)
    old = kt.fit(table(same=draw(steady, 800, 10, 1), moved=draw(old_p, 800, 10, 2), gone=[[0, 1]]))
    new = kt.fit(log := table(same=draw(steady, 800, 10, 3), moved=draw(new_p, 800, 10, 4), came=[[0, 1]]))
    found = kt.diff(old, new, log)
    assert found.parameters["skill", "parameter", "beyond_uncertainty"].row(0) == ("moved", "learn", True)
    assert found.skills.rows() == [("came", "added"), ("gone", "removed")]
    change = new.mastery(log)["mastered"].cast(int) - old.mastery(log)["mastered"].cast(int)
    assert found.mastery["change"].to_list() == [{1: "gained", -1: "lost"}[value] for value in change if value]
    assert (found.mastery.filter(change="gained")["known_new"] >= 0.95).all()
    assert kt.diff(old, old, log).parameters.is_empty() and kt.diff(old, new).mastery is None
    old.save("old.json"), new.save("new.json"), log.write_csv("log.csv")
    code, output, said = run("diff", "old.json", "new.json", "log.csv", "--table", "mastery")
    assert (code, output) == (0, found.mastery.write_csv()) and 'Removed: 1 skill ("gone")' in said
