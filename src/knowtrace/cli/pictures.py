"""The command that writes a report."""

from argparse import Namespace

import knowtrace as kt
from knowtrace.analysis.attention import optional_log
from knowtrace.cli.screen import progress_bar, say
from knowtrace.cli.shared import given, read_options, say_how_read
from knowtrace.core.errors import printable
from knowtrace.reporting.report import DEFAULT_PATH, check_report_path


def report(arguments: Namespace) -> None:
    check_report_path(path := arguments.output or DEFAULT_PATH)
    model = kt.load(arguments.model)
    options = given(arguments, ["threshold", "student_ids", "held_out", "refit", "title"])
    with progress_bar():
        log = optional_log(model, arguments.log or None, read_options(arguments))
        kt.report(model, log, path, **options)
    if log is not None:
        say_how_read(log, model)
    say(f"Wrote {printable(path)}." + " It holds student ids." * bool(options.get("student_ids")))
