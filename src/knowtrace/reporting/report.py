"""`report`: one HTML file that tells a course team what to do."""

from pathlib import Path
from typing import Any, Unpack

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, printable
from knowtrace.core.extras import require_extra
from knowtrace.core.files import FilePath, replacing
from knowtrace.core.reading import ReadOptions
from knowtrace.model.model import Model, checked_model

DEFAULT_PATH = "report.html"


def report(
    model: Model,
    data: Any = None,
    path: FilePath = DEFAULT_PATH,
    *,
    threshold: float | None = None,
    student_ids: bool = False,
    held_out: bool = False,
    refit: bool = True,
    title: str = "Skill report",
    **read_options: Unpack[ReadOptions],
) -> Path:
    """Write one HTML file that needs no network, and give its path.

    Args:
        model: any model. Without `data`, the report has the parts that follow from the parameters.
        data: a path, a table or a `Log`.
        path: where to write; it ends in .html.
        threshold: the belief that counts as mastery; by default the model's own.
        student_ids: list, under each skill, the students who have not mastered it. Otherwise no id is written.
        held_out: you vouch that the model was fitted to none of these answers.
        refit: where `data` is the log of the fit, fit again without some students, to score on those.
        title: the page's heading.
        read_options: as for `read_log`.
    """
    check_report_path(path)
    threshold, title = checked_model(model).threshold_or(threshold), checks.text("title", title)
    checks.flag("refit", refit)
    for name, value in ("student_ids", student_ids), ("held_out", held_out):
        if checks.flag(name, value) and data is None:
            raise KnowtraceError(f"{name} is about a log. Give one, or leave {name} out.")

    # These need the extra, which has only now been found.
    from knowtrace.analysis.attention import optional_log
    from knowtrace.reporting.content import content
    from knowtrace.reporting.page import rendered
    from knowtrace.reporting.scoring import prediction

    log = optional_log(model, data, read_options)
    scored = None if log is None else prediction(model, log, held_out, refit)
    page = rendered(title=title, **content(model, log, scored, threshold, student_ids))
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
    return Path(path).expanduser()


def check_report_path(path: FilePath) -> None:
    """Refuse before the work what would fail after it. The ending also keeps a log or a model from being replaced."""
    require_extra("plot")
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise KnowtraceError(f"A report is an HTML page, so {printable(str(path))} should end in .html.")
    if not target.parent.is_dir():
        raise KnowtraceError(f"Cannot write {printable(str(path))}: its folder does not exist.")
