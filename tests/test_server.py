"""The service, as a real process on SQLite and on PostgreSQL."""

import contextlib
import itertools
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest
from conftest import EXAMPLE, ROOT, VARIANTS, model_of
from serving import TOKEN, Postgres, Service

import knowtrace as kt


@pytest.fixture(scope="module")
def postgres():
    if not Postgres.programs():
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    yield (cluster := Postgres())
    cluster.stop()
    shutil.rmtree(cluster.folder)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return (
        str(tmp_path / "tutor.db") if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    )


on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


@pytest.fixture
def start(url, tmp_path, example_model):
    services = []

    def start(*options, model=example_model, **more):
        services.append(Service(model, tmp_path, url, *options, **more))
        return services[-1]

    yield start
    for service in services:
        service.kill()


def bodies(log):
    steps = log if "step" in log.columns else log.with_row_index("step")
    for (step,), rows in steps.group_by("step", maintain_order=True):
        row = rows.row(0, named=True)
        yield {
            "id": str(step),
            **{name: row.get(name) for name in ("student", "correct", "item")},
            "skills": rows["skill"].to_list(),
            "context": {name: row[name] for name in ("group", "kind") if name in row},
            "time": 1_700_000_000 + step,
        }


def assert_mastery(service, expected):
    for (student,), own in expected.group_by("student"):
        wanted = {row["skill"]: pytest.approx(row, abs=1e-12) for row in own.drop("student").to_dicts()}
        assert service.mastery(student) == wanted


def assert_agrees(service, model, log):
    sent = list(bodies(log))
    replies = [service.http.post("/v1/answers", json=body).json() for body in sent[:50]]
    replies += service.http.post("/v1/answers/batch", json={"answers": sent[50:]}).json()["answers"]
    found = pl.DataFrame([{"p": reply["p_correct"], **skill} for reply in replies for skill in reply["skills"]])
    expected = model.predict(log)
    assert (found["p"] - expected["p_correct"]).abs().max() < 1e-12
    assert (found["known"] - expected["known_after"]).abs().max() < 1e-12
    assert_mastery(service, model.mastery(log))


@pytest.mark.parametrize("options", [{}, VARIANTS["everything"]])
def test_the_service_agrees_with_predict(start, mixed_log, options):
    model = kt.fit(mixed_log, **options)
    assert_agrees(service := start(model=model), model, mixed_log)
    question = {"student": "3", "skills": ["k0", "k1"], "item": "2", "context": {"group": "slow", "kind": "1"}}
    expected = kt.Tracer.from_log(model, mixed_log).p_correct(*question.values())
    assert service.http.post("/v1/predict", json=question).json()["p_correct"] == pytest.approx(expected, abs=1e-12)
    assert service.post("no context").status_code == (422 if options else 200)


@on_sqlite
@pytest.mark.parametrize("richer", [False, True])
def test_the_service_agrees_on_a_real_log(start, data, richer):
    log = pl.read_csv(data / "assist09" / "test.csv").head(4000)
    model = kt.fit(log, ability=richer, item_effects=richer, forgetting=richer)
    assert_agrees(start(model=model), model, log)


def test_retries_count_once_and_a_batch_is_all_or_nothing(start):
    service = start()
    first = service.post("a")
    assert first.status_code == 200 and service.post("a", correct=True).json() == first.json()
    for change in {"correct": 0}, {"student": "ben"}, {"time": 5}, {"item": "x"}:
        assert service.post("a", **change).status_code == 409
    good = {"id": "b", "student": "ana", "skills": ["percentages"], "correct": 1}
    for bad, code in ({"id": "a", "correct": 0}, 409), ({"correct": 0}, 409), ({"id": "c", "correct": 0.5}, 422):
        assert service.http.post("/v1/answers/batch", json={"answers": [good, good | bad]}).status_code == code
    assert service.mastery()["percentages"]["answers"] == 1
    assert service.http.post("/v1/answers/batch", json={"answers": [good, good]}).status_code == 200
    assert service.mastery()["percentages"]["answers"] == 2 and service.mastery("ben") == {}


def test_an_earlier_time_takes_its_place(start, mixed_log):
    log = mixed_log.filter(pl.col("student").is_in(["1", "2"]))
    service = start(model=(model := kt.fit(mixed_log, **VARIANTS["everything"])))
    sent = list(bodies(log))
    for body in sent[::-2]:
        assert service.http.post("/v1/answers", json=body).status_code == 200
    service.http.post("/v1/answers/batch", json={"answers": sent[::-1]})
    assert_mastery(service, model.mastery(log))
    again = service.http.post(
        "/v1/answers", json=sent[0] | {"time": f"2023-11-14T23:13:{20 + int(sent[0]['id'])}+01:00"}
    )
    assert again.json()["p_correct"] == pytest.approx(model.predict(log)["p_correct"][0], abs=1e-12)


def test_several_workers_lose_no_update(start, example_model):
    services = [start("--workers", "2"), start()]
    with ThreadPoolExecutor(16) as pool:  # Each id goes to both at once.
        codes = list(pool.map(lambda i: services[i % 2].post(i // 2, correct=0).status_code, range(400)))
    assert set(codes) == {200}
    assert_mastery(
        services[0],
        example_model.mastery(pl.DataFrame({"student": "ana", "skill": "percentages", "correct": [0] * 200})),
    )


def test_a_kill_loses_no_acknowledged_answer(start, url, run, example_model):
    service, acknowledged = start(), []

    def load(client):
        with contextlib.suppress(httpx.TransportError):
            for n in itertools.count():
                if service.post(f"{client}-{n}", f"s{client % 3}", correct=n % 3 % 2).status_code == 200:
                    acknowledged.append(f"{client}-{n}")

    with ThreadPoolExecutor(8) as pool:
        loads = [pool.submit(load, client) for client in range(8)]
        while len(acknowledged) < 300 and not any(future.done() for future in loads):
            time.sleep(0.005)
        service.kill()
    assert run("export-answers", "--db", url, "-o", "log.csv")[0] == 0
    assert len(acknowledged) >= 300 and set(acknowledged) <= set(pl.read_csv("log.csv")["knowtrace_id"])
    assert_mastery(start(), example_model.mastery("log.csv"))


def test_with_the_database_away_it_answers_503_then_recovers(start, url, request):
    service = start()
    assert service.post("a", "secret-student").status_code == 200
    if url.startswith("postgres"):
        (cluster := request.getfixturevalue("postgres")).stop()
        health, restore = service.http.get("/healthz").status_code, cluster.start
    else:
        (blocker := sqlite3.connect(url)).execute("BEGIN EXCLUSIVE")
        health, restore = 503, blocker.close
    refused = service.post("b", "secret-student")
    restore()
    assert (refused.status_code, health) == (503, 503) and service.post("b", "secret-student").status_code == 200
    assert service.mastery("secret-student")["percentages"]["answers"] == 2
    assert "Cannot use the database" in service.log.read_text() and "secret" not in service.log.read_text()


def test_a_new_model_replays_and_two_models_never_mix(start, mixed_log):
    old, new, sent = kt.fit(mixed_log), kt.fit(mixed_log, **VARIANTS["everything"]), list(bodies(mixed_log))
    (first := start(model=old)).http.post("/v1/answers/batch", json={"answers": sent[:600]})
    second = start(model=new)
    assert "Replayed the answers of 60 students" in second.log.read_text()
    for start_at, service in zip(range(600, len(sent), 120), itertools.cycle([first, second])):
        service.http.post("/v1/answers/batch", json={"answers": sent[start_at : start_at + 120]})
    assert_mastery(first, old.mastery(mixed_log))
    assert_mastery(second, new.mastery(mixed_log))


def test_export_and_import(start, url, run, mixed_log):
    model = kt.fit(mixed_log, **VARIANTS["everything"])
    log = mixed_log.with_columns(pl.col("student").replace("1", "=1+1"))
    log.filter(pl.col("step") < 500).write_csv("old.csv")
    (service := start(model=model)).http.post("/v1/answers/batch", json={"answers": list(bodies(log))[500:]})
    for new in 500, 0:
        assert (
            f"Stored {new} new answers" in run("import-answers", "old.csv", "--db", url, "--context", "group,kind")[2]
        )
    assert_mastery(service, model.mastery(log))
    run("export-answers", "--db", url, "-o", "all.csv")
    assert model.mastery("all.csv").equals(model.mastery(log))
    assert "Stored 0 new" in run("import-answers", "all.csv", "--db", url)[2]
    run("import-answers", "all.csv", "--db", "copy.db"), run("export-answers", "--db", "copy.db", "-o", "copy.csv")
    copy, original = (pl.read_csv(name, infer_schema=False).drop("step") for name in ("copy.csv", "all.csv"))
    assert copy.equals(original)


def test_an_erased_student_is_gone(start, url, tmp_path):
    service = start()
    for n, student in enumerate(["erase-me", "erase-me", "erase-m", "erase-m!"]):
        service.post(n, student)
    assert service.http.delete("/v1/students", params={"student": "erase-me"}).json() == {"answers": 2}
    assert service.mastery("erase-me") == {} and service.mastery("erase-m") and service.mastery("erase-m!")
    assert not any(b"erase-me" in path.read_bytes() for path in tmp_path.iterdir())


@on_sqlite
def test_the_token_and_the_limits(start, url):
    service = start(token="")
    paths = service.http.get("/openapi.json").json()["paths"]
    calls = [(method, path) for path in paths for method in paths[path]] + [("get", "/openapi.json"), ("get", "/docs")]
    for (method, path), header in itertools.product(calls, ["", "Bearer", "Bearer wrong"]):
        code = service.http.request(method, path, headers={"Authorization": header}).status_code
        assert code == (200 if path == "/healthz" else 401)
    for change in (
        {"student": "x" * 257},
        {"student": " "},
        {"student": "a\0"},
        {"time": 1.7e12},
        {"time": "noon"},
        {"time": "1701011200123"},
        {"context": {"item": "1"}},
        {"tme": 1},
    ):
        assert service.post("a", **change).status_code == 422
    for body in b"[" * 100_000, b'{"id": "\\ud800", "\\ud800": NaN}', b"\xff":
        assert service.http.post(
            "/v1/answers", content=body, headers={"Content-Type": "application/json"}
        ).status_code in (400, 422)
    assert service.http.post("/v1/answers/batch", json={"answers": [{}] * 5001}).status_code == 422
    assert service.http.post("/v1/answers", content=iter([b" " * (1 << 20)] * 5)).status_code == 413
    assert "at http://127.0.0.1:" in service.log.read_text() and (ROOT / url).stat().st_mode & 0o077 == 0


def test_schemathesis_finds_no_server_error(start, tmp_path):
    service = start()
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    options = [
        "-H",
        f"Authorization: Bearer {TOKEN}",
        "-c",
        checks,
        "-n",
        "25",
        "--seed",
        "1",
        "--phases",
        "coverage,fuzzing",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout + result.stderr


@on_sqlite
def test_a_database_of_schema_version_1_opens(start, url, example_model):
    with contextlib.closing(sqlite3.connect(url)) as connection:
        connection.executescript((ROOT / "tests" / "files" / "database_version_1.sql").read_text())
    assert_mastery(start(), example_model.mastery(pl.read_csv(EXAMPLE).head(6)))


@on_sqlite
def test_refusals(run, start, url, example_model, write):
    (unsafe := model_of((0.3, 0.1, 0, 0.6, 0.6))).save("unsafe.json"), example_model.save("safe.json")
    taken = start("--despite-errors", model=unsafe).url.rpartition(":")[2]
    with contextlib.closing(sqlite3.connect(url)) as connection, connection:
        connection.execute("UPDATE knowtrace_schema SET version = 99")
    for arguments, words in [
        (["serve", "unsafe.json"], "--despite-errors"),
        (["serve", "safe.json", "--port", taken], "Cannot listen"),
        (["serve", "safe.json", "--port", "0", "--db", url], "Upgrade knowtrace"),
        (["serve", "safe.json", "--port", "0", "--db", "mysql://x"], "--db must be"),
        (["serve", "safe.json", "--port", "0", "--db", "safe.json"], "not a database"),
        (["export-answers", "--db", "absent.db"], "No such file"),
        (["import-answers", write("student,skill,correct,order\na,k,1,1700000000000\n")], "milliseconds"),
    ]:
        code, _, said = run(*arguments)
        assert code == 2 and words in said
    assert kt.load("safe.json") == example_model


@pytest.mark.parametrize(("scores", "option"), [((10, 90), "--pass-mark=50"), ((1, 0), "--outcomes=0=1,1=0")])
def test_a_refit_reads_the_export_as_it_is(run, example_model, scores, option):
    log = pl.read_csv(EXAMPLE).with_columns(answer_id=pl.lit("B"), email=pl.lit("private"))
    log.with_columns(pl.col("correct").replace([0, 1], list(scores))).write_csv("log.csv")
    run("fit", "log.csv", option, "-o", "old.json"), run("import-answers", "log.csv", option)
    run("export-answers", "-o", "all.parquet"), run("fit", "all.parquet", "--start", "old.json", "-o", "new.json")
    assert kt.diff(example_model, kt.load("new.json")).parameters["change"].abs().max() < 0.002
    assert kt.load("old.json").mastery("all.parquet").equals(example_model.mastery(log))
    assert "email" not in pl.read_parquet("all.parquet").columns


@on_sqlite
@pytest.mark.parametrize("name", ["assistments_2009_sample.csv", "kdd_cup_2010_sample.tsv"])
def test_raw_exports_are_imported_whole(start, url, run, data, name):
    model = kt.fit(path := data / "exports" / name, ability=True, item_effects=True)
    assert run("import-answers", path, "--db", url)[0] == 0
    assert_mastery(start(model=model), model.mastery(path))


def test_context_that_an_import_left_out_is_asked_for(start, url, run, mixed_log):
    log = mixed_log.with_columns(flag=pl.when(pl.col("kind") != "0").then(pl.col("kind") == "1"))
    (model := kt.fit(log, by={"guess": "flag"})).save("m.json"), log.write_csv("log.csv")
    run("import-answers", "log.csv", "--db", url)
    assert '--context "flag"' in run("serve", "m.json", "--db", url, "--port", "0")[2]
    assert "Stored 0 new" in run("import-answers", "log.csv", "--db", url, "--context", "flag")[2]
    assert_mastery(service := start(model=model), model.mastery(log))
    expected = kt.Tracer(model).p_correct("new", "k0", context={"flag": 1})
    assert service.post("a", "new", "k0", context={"flag": True}).json()["p_correct"] == expected


@on_sqlite
def test_a_batch_out_of_order_and_a_retry_after_a_move(start, url, run, example_model):
    sent = [{"id": n, "student": "ana", "skills": ["percentages"], "correct": 1, "time": 10 - n} for n in range(2)]
    replies = (service := start()).http.post("/v1/answers/batch", json={"answers": sent}).json()["answers"]
    expected = example_model.predict(pl.DataFrame({"student": "ana", "skill": "percentages", "correct": [1, 1]}))
    assert [reply["p_correct"] for reply in replies] == expected["p_correct"].reverse().to_list()
    first = service.post("untimed").json()
    run("export-answers", "--db", url, "-o", "all.csv"), service.http.delete("/v1/students", params={"student": "ana"})
    run("import-answers", "all.csv", "--db", url)
    assert service.post("untimed").json() == first
