"""`attention`, and the report as a reader meets it in a browser. All logs here are simulated."""

import re
import shutil
import subprocess

import polars as pl
import pytest
from conftest import EXAMPLE, model_of

import knowtrace as kt

pytest.importorskip("altair")
from knowtrace.reporting import scoring

USUAL = (0.3, 0.2, 0.0, 0.2, 0.1)
MARKUP, LONG = "</script><b>x", "very" * 100 + " long name"
SKILLS = {
    MARKUP: (0.2, 0.0005, 0.0, 0.2, 0.1),
    LONG: (0.92, 0.2, 0.0, 0.2, 0.05),
    "分数の足し算": USUAL,
    "جمع الكسور": USUAL,
    "<!-- {{ 7 * 7 }} &amp;": USUAL,
    "Équations 10": (0.1, 0.3, 0.0, 0.2, 0.1),
    "Équations 9": USUAL,
}


def codes(table):
    return {skill: set(found) for skill, found in table.group_by("skill").agg("code").rows()}


def test_each_reason_finds_its_skill_and_no_other():
    model = model_of(
        fine=USUAL, flat=SKILLS[MARKUP], easy=SKILLS[LONG], drilled=USUAL, odd=USUAL, bad=(0.3, 0.1, 0, 0.6, 0.6)
    )
    stopped = kt.simulate(model_of(fine=USUAL, flat=SKILLS[MARKUP], easy=SKILLS[LONG]), 400, 30, stop_at_mastery=True)
    drilled = kt.simulate(model_of(drilled=USUAL), 400, 30)
    odd = kt.simulate(model_of(odd=(0.8, 0.2, 0, 0.2, 0.1)), 400, 4)
    found = kt.attention(model, log := pl.concat([stopped, drilled, odd]))
    assert codes(found) == {
        "bad": {"unsafe"},
        "flat": {"flat_curve", "many_stuck"},
        "easy": {"already_known"},
        "drilled": {"over_practice"},
        "odd": {"curve_missed"},
    }
    assert found["code"][0] == "unsafe"
    stuck = model.mastery(log).filter(pl.col("answers") >= 10, skill="flat", mastered=False).height
    assert found.filter(code="many_stuck")["message"].item().startswith(f"{stuck} of 400 students")


def test_attention_without_a_log_goes_by_the_model():
    model = model_of(fine=USUAL, slow=(0.1, 0.03, 0, 0.2, 0.1), vague=(0.5, 0.15, 0, 0.5, 0.3))
    assert codes(kt.attention(model)) == {"slow": {"many_stuck"}, "vague": {"over_practice"}}
    assert kt.attention(model_of(USUAL)).schema == kt.attention(model).schema
    with pytest.raises(kt.KnowtraceError, match="no log to read"):
        kt.attention(model, student="id")


def test_a_threshold_out_of_reach_is_not_blamed_on_the_teaching():
    model = model_of((0.1, 0.3, 0.1, 0.2, 0.1))
    log = kt.simulate(model, 200)
    assert codes(kt.attention(model, log)) == {"k": {"out_of_reach"}}
    assert "out_of_reach" not in kt.attention(model, log, threshold=0.8)["code"]


def test_thin_data_is_not_judged():
    log = kt.simulate(model_of(SKILLS[MARKUP]), 8, 40)
    assert kt.attention(kt.fit(log), log).is_empty()


@pytest.fixture
def written(tmp_path):
    return lambda *inputs, **options: kt.report(*inputs, path=tmp_path / "report.html", **options).read_text("utf-8")


def basis(page):
    return re.search(r'id="basis">([^<]*)', page)[1]


def test_held_out_scores_are_those_of_compare(example_model):
    scored = scoring.prediction(example_model, kt.read_log(EXAMPLE), held_out=False, refit=True)
    ours, plain = kt.compare(EXAMPLE).overall.to_dicts()
    for name in "answers", "rmse", "auc":
        assert [scored.model[name], scored.baseline[name]] == pytest.approx([ours[name], plain[name]])
    assert scored.model["rmse"] > kt.evaluate(example_model, EXAMPLE).overall["rmse"][0]


def test_a_large_log_is_scored_on_one_fold(example_model, monkeypatch):
    monkeypatch.setattr(scoring, "_LARGE_LOG", 1000)
    scored = scoring.prediction(example_model, kt.read_log(EXAMPLE), held_out=False, refit=True)
    assert scored.basis == "one_fold"
    assert scored.model["answers"] == pytest.approx(4859 / 5, rel=0.2)


@pytest.mark.parametrize("options", [{"method": "spectral"}, {"method": "em", "fixed": {"slip": 0.1}}])
def test_a_saved_model_is_refitted_with_its_options(options, tmp_path):
    kt.fit(EXAMPLE, **options).save(tmp_path / "model.json")
    scored = scoring.prediction(kt.load(tmp_path / "model.json"), kt.read_log(EXAMPLE), held_out=False, refit=True)
    assert scored.model["rmse"] == pytest.approx(kt.compare(EXAMPLE, {"it": options}).overall["rmse"][0])


def test_the_page_says_whether_scores_are_held_out(example_model, written):
    other, few = kt.simulate(example_model, 30), kt.simulate(example_model, 3)
    assert basis(written(example_model, EXAMPLE, refit=False)) == "Not held out"
    assert basis(written(kt.fit(few), few)) == "Not held out"
    assert basis(written(example_model, other)) == "May not be held out"
    assert basis(written(example_model, other, held_out=True)) == "Held out"
    with pytest.raises(kt.KnowtraceError, match="not held out"):
        written(example_model, EXAMPLE, held_out=True)


def test_student_ids_and_folders_stay_out(example_model, written):
    page = written(example_model, EXAMPLE)
    assert basis(page) == "Held out"
    assert not any(f'"{student}"' in page for student in pl.read_csv(EXAMPLE)["student"].unique())
    assert "answers.csv" in page
    assert str(EXAMPLE.parent) not in page


def test_the_command(run, example_model, tmp_path):
    example_model.save("model.json")
    code, output, messages = run("report", "model.json", EXAMPLE, "--threshold", "0.85", "--student-ids")
    assert (code, output) == (0, "")
    assert "Wrote report.html. It holds student ids." in messages
    assert "0.85 (in use)" in (tmp_path / "report.html").read_text("utf-8")
    for arguments, message in [
        (["-o", "page.csv"], "should end in .html"),
        (["-o", "page.html", "--student-ids"], "is about a log"),
        (["-o", "page.html", "--threshold", "2"], "threshold must be"),
    ]:
        code, _, messages = run("report", "model.json", *arguments)
        assert code == 2
        assert message in messages
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "report.html"}


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Open a report. Any message on the console, and any request but for the file itself, fails the test."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def visit(path, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("[data-ready]")
        return page

    yield visit
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    log = kt.simulate(model_of(**SKILLS), 200, 20, stop_at_mastery=True)
    model = kt.fit(log := log.with_columns(student="<i>" + pl.col("student")))
    return model, kt.report(model, log, tmp_path_factory.mktemp("report") / "report.html", student_ids=True)


def names(page):
    return page.locator("#table > tbody:visible > tr > th").all_text_contents()


def test_searching_sorting_and_opening(visit, course):
    model, path = course
    page = visit(path)
    assert sorted(names(page)) == sorted(SKILLS)
    assert page.locator(".chart svg").count() == 2  # No skill is drawn before it is opened.

    page.fill("#search", "equat")
    page.get_by_role("button", name="Skill", exact=True).click()
    assert names(page) == ["Équations 9", "Équations 10"]
    assert page.inner_text("#count") == "2 of 7 skills"
    page.fill("#search", ".*")
    assert page.inner_text("#count") == "No skill matches."
    page.fill("#search", "")
    by_learn = model.params().sort("learn")["skill"].to_list()
    for expected in by_learn[::-1], by_learn:
        page.click("[data-sort=learn]")
        assert names(page) == expected
    page.select_option("#reason", "many_stuck")
    assert names(page) == [MARKUP]

    page.get_by_role("button", name=MARKUP).click()
    page.wait_for_selector(".details svg .mark-symbol.role-mark path")
    panel = page.inner_text(".details")
    assert f"{model.parameters()[MARKUP].guess:.3f}" in panel
    assert all(text in panel for text in ["Model, for these students", "Many never get there", "0.95 (in use)", "<i>s"])
    assert page.locator("#attention b, #table th b, .students i").count() == 0
    page.get_by_role("button", name=MARKUP).click()
    assert page.locator(".details").count() == 0


def test_the_keyboard_reaches_everything(visit, course):
    page = visit(course[1])
    controls = page.locator("a:visible, button:visible, input, select").all()
    for control in controls:
        page.keyboard.press("Tab")
        assert control.evaluate("control => control === document.activeElement")
    page.fill("#search", "nothing")
    page.locator("#attention a", has_text=MARKUP).first.press("Enter")
    page.wait_for_selector(".details svg")
    assert page.inner_text(":focus") == MARKUP
    page.keyboard.press("Space")
    assert page.get_attribute(":focus", "aria-expanded") == "false"


def test_nothing_overflows_a_phone(visit, course):
    page = visit(course[1], width=360)
    page.get_by_role("button", name=LONG).click()
    page.wait_for_selector(".details svg")
    assert page.inner_text(".details h3") == LONG
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_draws_the_skills(visit, course, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("there is no pdftotext on PATH")
    page = visit(course[1])

    def charts_on_paper():
        page.pdf(path=tmp_path / "report.pdf")
        return subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"]).count(b"Practice opportunity")

    assert charts_on_paper() == len(SKILLS)
    page.get_by_role("button", name=MARKUP).click()
    assert charts_on_paper() == 1


def test_a_model_alone_gets_the_parts_that_apply(visit, tmp_path):
    model = model_of(inverted=(0.3, 0.1, 0.0, 1.0, 1.0), forgetful=(0.0, 0.1, 0.4, 0.3, 0.2))
    page = visit(kt.report(model, path=tmp_path / "report.html"))
    assert page.locator("#prediction, #reading").count() == 0
    assert "Not measured" in page.inner_text("#short")
    page.click("#attention a >> text=inverted")
    page.wait_for_selector(".details svg")
    assert all(text in page.inner_text(".details") for text in ["add up to 1 or more", "Knows the skill", "Forget"])


def test_a_log_that_only_partly_matches_the_model(visit, tmp_path):
    log = pl.DataFrame({"student": "ana", "skill": ["both", "new", "unscored"], "correct": [1, 0, -1]})
    page = visit(kt.report(model_of(both=USUAL, absent=USUAL, unscored=USUAL), log, tmp_path / "report.html"))
    assert '"new": scored with' in page.inner_text("#reading")
    for name in names(page):
        page.get_by_role("button", name=name).click()
    page.wait_for_selector(".details svg >> nth=2")
    assert page.inner_text("#table").count("no right or wrong answers") == 2
    assert not re.search("NaN|null|undefined|None", page.inner_text("#skills"))


def test_fit_writes_a_report_for_a_richer_model(run, mixed_log, tmp_path):
    mixed_log.write_csv("log.csv")
    code, _, said = run("fit", "log.csv", "--ability", "--item-effects", "--by", "learn=group", "--report", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert code == 0 and "Wrote r.html" in said and "learn by group" in page and "Not held out" not in page
    assert run("fit", "log.csv", "--report", "r.txt")[0] == 2
