"""The commands about what parameters imply: audit, curves, practice and export."""

from argparse import Namespace

import polars as pl

import knowtrace as kt
from knowtrace.cli.screen import deliver, progress_bar, say
from knowtrace.cli.shared import given, log_for, read_options, say_how_read
from knowtrace.core.errors import KnowtraceError, NotAModelError, counted, printable
from knowtrace.core.findings import ERROR, NOTE, WARNING
from knowtrace.logs.read import as_log

FOUND_ERRORS = 1


def audit(arguments: Namespace) -> int:
    model = kt.load(arguments.model)
    findings = kt.audit(model, arguments.threshold)
    if arguments.repair:
        repaired, changes = kt.repair(model, arguments.threshold)
        repaired.save(arguments.repair)
        deliver(changes, arguments.output)
        say(f"Saved {printable(arguments.repair)}, with {counted(changes['skill'].n_unique(), 'skill')} repaired.")
    else:
        deliver(model.fixed_points() if arguments.fixed_points else findings, arguments.output)
    skills = {severity: findings.filter(severity=severity)["skill"].n_unique() for severity in (ERROR, WARNING, NOTE)}
    tally = ", ".join(f"{count:,} with {severity}s" for severity, count in skills.items())
    say(f"{printable(arguments.model)}: {counted(len(model.skills), 'skill')}; {tally}.")
    if skills[ERROR] and not arguments.repair:
        say("Refit from the log, or get the nearest valid parameters with --repair repaired.json")
    return FOUND_ERRORS if skills[ERROR] else 0


def curves(arguments: Namespace) -> None:
    if arguments.model == "-" or (read_options(arguments) and not arguments.log):
        return _curves_of_log(arguments)
    try:
        model = kt.load(arguments.model)
    except NotAModelError:
        if arguments.log:
            raise
        return _curves_of_log(arguments)
    _refuse(arguments, ["criterion", "prior", "guess"], "fitting curves to a log alone")
    if arguments.log:
        _refuse(arguments, ["family", "opportunities"], "a model alone")
        with progress_bar():
            table = kt.observed_curves(log := log_for(model, arguments), model)
        say_how_read(log, model)
    elif arguments.family is not None:
        if not (found := model.curves().filter(skill=arguments.family)).height:
            raise KnowtraceError(f"The model has no skill {printable(repr(arguments.family))}.")
        table = kt.curve_family(*found.row(0)[1:])
    else:
        table = model.curves() if arguments.opportunities is None else model.curve_points(arguments.opportunities)
    return deliver(table, arguments.output)


def _curves_of_log(arguments: Namespace) -> None:
    _refuse(arguments, ["family", "opportunities"], "a model")
    with progress_bar():
        log = as_log(arguments.model, read_options(arguments))
        table = kt.fit_curves(log, **given(arguments, ["criterion", "prior", "guess"]))
    brief = ["skill", "answers", "asymptote", "amplitude", "rate", "better", "advantage", "prior", "guess"]
    deliver(table, arguments.output, [name for name in brief if name in table.columns])
    say(log.summary, "Averaging over students can itself make a curve look like a power law.")


def practice(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    if arguments.log:
        _refuse(arguments, ["thresholds", "streaks", "distribution"], "a model without a log")
        with progress_bar():
            log = log_for(model, arguments)
            table = kt.practice_left(model, log, **given(arguments, ["students", "threshold", "cap"]))
        say_how_read(log, model)
    else:
        _refuse(arguments, ["students"], "a log")
        with progress_bar():
            table = kt.practice(
                model, **given(arguments, ["thresholds", "streaks", "threshold", "cap", "distribution"])
            )
        if not arguments.distribution and (marked := table.filter(pl.col("wrong_answers_reach"))["skill"].n_unique()):
            say(f"In {counted(marked, 'skill')}, wrong answers alone take the belief to a threshold.")
    deliver(table, arguments.output)


def export(arguments: Namespace) -> None:
    if not arguments.output:
        raise KnowtraceError("Say where to write with -o: a .json file for OATutor, or a .csv file.")
    model = kt.load(arguments.model)
    kt.export(model, arguments.output, arguments.format)
    say(f"Wrote {counted(len(model.skills), 'skill')} to {printable(arguments.output)}.")
    say(f"The file holds no threshold: set {model.threshold:g} in the tool that reads it.")


def _refuse(arguments: Namespace, names: list[str], purpose: str) -> None:
    for name in given(arguments, names):
        raise KnowtraceError(f"--{name} is for {purpose}.")
