"""The commands of the main job: inspect, fit, params, predict and mastery."""

import shlex
from argparse import Namespace

import numpy as np
import polars as pl

import knowtrace as kt
from knowtrace.cli.screen import deliver, deliver_parts, progress_bar, say
from knowtrace.cli.shared import fit_options, log_for, read_options, say_how_read
from knowtrace.core.errors import counted, printable
from knowtrace.core.parameters import NAMES, NO_EVIDENCE, RIGHT, WRONG
from knowtrace.core.reading import ROLES
from knowtrace.logs.writing import check_ending
from knowtrace.model import display, tracing

_OUTCOMES = {"right": RIGHT, "wrong": WRONG, "without evidence": NO_EVIDENCE}
_BRIEF_PARAMS = ["skill", *NAMES, "answers", "status", "note"]


def inspect(arguments: Namespace) -> None:
    with progress_bar():
        log = kt.read_log(arguments.log, **read_options(arguments))
    summary, leaders = log.summary, log.leaders
    facts = {
        "format": summary.format,
        "file": summary.container,
        **{f"{role} column": summary.columns.get(role, "none") for role in ROLES},
        "ordered by": summary.order,
        "rows read": summary.rows_read,
        "rows kept": summary.rows_kept,
        **{f"rows left out: {reason}": rows for reason, rows in summary.left_out.items()},
        "students": len(log.students.names),
        "skills": len(log.skills.names),
        "steps": len(log) if leaders is None else int((leaders == np.arange(len(log))).sum()),
        "skill answers": len(log),
        **{name: int((log.outcomes == outcome).sum()) for name, outcome in _OUTCOMES.items()},
    }
    deliver(pl.DataFrame({"fact": list(facts), "value": list(map(str, facts.values()))}), arguments.output)


def fit(arguments: Namespace) -> None:
    from knowtrace.fitting.fit import fit_log, log_to_fit
    from knowtrace.fitting.options import checked_options

    options = checked_options(fit_options(arguments))
    if arguments.report:
        from knowtrace.reporting.report import check_report_path

        check_report_path(arguments.report)
    with progress_bar():
        log = log_to_fit(arguments.log, options, read_options(arguments))
        model = fit_log(log, options)
    if arguments.output:
        model.save(arguments.output)
    else:
        deliver(model.params(), None, _BRIEF_PARAMS)

    say(log.summary, f"{display.headline(model)}, from {counted(len(log.students.names), 'student')}.")
    concerns = display.concerns(model)
    say(*(["To look at:", *(f"  {line}" for line in concerns)] if concerns else ["Nothing needs a look."]))
    if arguments.report:
        with progress_bar():
            kt.report(model, log, arguments.report)
        say(f"Wrote {printable(arguments.report)}.")
    if arguments.output:
        saved, source = (printable(shlex.join(paths)) for paths in ([arguments.output], arguments.log))
        following = [f"params {saved}", f"mastery {saved} {source}", *[f"audit {saved}"] * bool(concerns)]
        say(f"Saved {saved}. Next:", *(f"  knowtrace {command}" for command in following))
    else:
        say("The model was not saved. To keep it, add -o model.json")


def params(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    if arguments.classes or arguments.items:
        return deliver(model.classes() if arguments.classes else model.items(), arguments.output)
    table = model.params()
    brief = ["skill", *(name for name in table.columns if name.split("_")[0] in NAMES and table[name].count())]
    return deliver(table, arguments.output, brief if arguments.intervals else _BRIEF_PARAMS)


def predict(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    state = kt.Tracer.restore(model, arguments.state) if arguments.state else None
    with progress_bar():
        log = log_for(model, arguments)
        # Between text files the user's own cells pass through as they were typed.
        as_typed = not arguments.output or check_ending(arguments.output) in (".csv", ".tsv")
        added = tracing.hindsights(model, log) if arguments.hindsight else tracing.predictions(model, log, state)
    parts = log.source.parts_with_columns(log.for_source(added), log.source.columns if as_typed else log.id_columns)
    roles = [log.summary.columns[role] for role in ("student", "skill", "correct")]
    brief = [*(name for name in roles if name in log.source.columns and name not in added), *added]
    deliver_parts(parts, log.summary.rows_read, arguments.output, brief)
    say_how_read(log, model)


def mastery(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    threshold = model.threshold_or(arguments.threshold)
    with progress_bar():
        log = log_for(model, arguments)
        table = model.abilities(log) if arguments.abilities else model.mastery(log, threshold)
        if arguments.save_state:
            kt.Tracer.from_log(model, log).save(arguments.save_state)
    deliver(table, arguments.output)
    say_how_read(log, model)
    if not arguments.abilities:
        say(f"Mastered at {threshold:g}: {table['mastered'].sum():,} of {table.height:,} pairs of student and skill.")
