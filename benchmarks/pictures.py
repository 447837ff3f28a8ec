"""The report for a large simulated course: the time to write it, its size, and the time to open it."""

import shutil
import statistics
from pathlib import Path
from typing import Any

from measure import ms, process, seconds, show
from methods import simulated_model
from peers import COMMAND

import knowtrace as kt


def report(settings: Any) -> None:
    path, saved, page = (settings.scratch / name for name in ("course.csv", "course.json", "course.html"))
    (log := kt.simulate(simulated_model(1000), 400, (5, 20)).drop("true_state")).write_csv(path)
    (model := kt.fit(path)).save(saved)
    warm = seconds(lambda: kt.report(model, path, page))
    whole = "{:.1f} s, {:,.0f} MiB".format(*process(*COMMAND, "report", saved, path, "-o", page))
    header = ["`report`, Python, warm", "`knowtrace report`", "size", "opening the page", "opening a skill"]
    row = [ms(warm), whole, f"{page.stat().st_size / 1e6:.1f} MB", *opening(page)]
    show(f"The report for {len(model.skills):,} skills and {len(log):,} simulated answers", header, [row])


def opening(path: Path) -> list[str]:
    """Until the table works and the charts are painted; then until a skill's chart is. Medians of five new tabs."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        return ["no chromium on PATH"]
    from playwright.sync_api import sync_playwright

    runs = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        for _ in range(5):
            page = browser.new_page()
            page.goto(path.resolve().as_uri(), wait_until="commit")
            runs.append(page.evaluate(_OPEN))
            page.close()
    return [ms(statistics.median(taken) / 1000) for taken in zip(*runs, strict=True)]


# The page's own clock starts with the navigation.
_OPEN = """async () => {
  const painted = async (selector) => {
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now();
  };
  const opened = await painted("[data-ready]");
  document.querySelector("[aria-expanded]").click();
  return [opened, (await painted(".details svg path")) - opened];
}"""
