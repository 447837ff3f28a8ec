"""The commands of the main job: fit, params, predict and mastery."""

import shlex
from argparse import Namespace

import knowtrace as kt
from knowtrace.cli.screen import deliver, progress_bar, say
from knowtrace.cli.shared import fit_options, log_for, read_options, say_how_read
from knowtrace.core.errors import counted, printable
from knowtrace.logs.files import check_ending
from knowtrace.model import display, tracing


def fit(arguments: Namespace) -> None:
    from knowtrace.fitting.fit import fit_log, log_to_fit
    from knowtrace.fitting.options import checked_options

    options = checked_options(fit_options(arguments))
    with progress_bar():
        log = log_to_fit(arguments.log, options, read_options(arguments))
        model = fit_log(log, options)
    if arguments.output:
        model.save(arguments.output)
    else:
        deliver(model.params(), None)

    say(log.summary, f"{display.headline(model)}, from {counted(len(log.students.names), 'student')}.")
    concerns = display.concerns(model)
    say(*(["To look at:", *(f"  {line}" for line in concerns)] if concerns else ["Nothing needs a look."]))
    if arguments.output:
        saved, source = (printable(shlex.quote(path)) for path in (arguments.output, arguments.log))
        say(f"Saved {saved}. Next:", f"  knowtrace params {saved}", f"  knowtrace mastery {saved} {source}")
    else:
        say("The model was not saved. To keep it, add -o model.json")


def params(arguments: Namespace) -> None:
    deliver(kt.load(arguments.model).params(), arguments.output)


def predict(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    with progress_bar():
        log = log_for(model, arguments)
        # Between text files the user's own cells pass through as they were typed.
        as_typed = not arguments.output or check_ending(arguments.output) in (".csv", ".tsv")
        table = log.source.with_columns(
            tracing.predictions(model, log), log.source.columns if as_typed else log.id_columns
        )
    deliver(table, arguments.output)
    say_how_read(log, model)


def mastery(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    threshold = model.threshold_or(arguments.threshold)
    with progress_bar():
        log = log_for(model, arguments)
        table = model.mastery(log, threshold)
    deliver(table, arguments.output)
    say_how_read(log, model)
    say(f"Mastered at {threshold:g}: {table['mastered'].sum():,} of {table.height:,} pairs of student and skill.")
