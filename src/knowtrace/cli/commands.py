"""What each command does: call the library, and present the result."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import knowtrace as kt
from knowtrace.cli.screen import deliver, progress_bar, say
from knowtrace.core.errors import KnowtraceError, counted, listed, printable
from knowtrace.core.reading import ReadOptions
from knowtrace.logs.files import check_ending
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.model import display, tracing


def run(arguments: Namespace) -> int:
    _check_output(arguments)
    return _COMMANDS[arguments.command](arguments) or 0


def _check_output(arguments: Namespace) -> None:
    """Refuse a hopeless output before the work, and never write over an input."""
    if not (output := arguments.output):
        return
    target = Path(output).expanduser()
    if not target.parent.is_dir() or target.is_dir():
        problem = "it is a folder" if target.is_dir() else "its folder does not exist"
        raise KnowtraceError(f"Cannot write {printable(output)}: {problem}.")
    for kind in "log", "model":
        given = Path(getattr(arguments, kind, None) or "").expanduser()
        if target.exists() and given.exists() and target.samefile(given):
            raise KnowtraceError(f"-o {printable(output)} would overwrite the {kind}. Choose another name.")
    if arguments.command != "fit":
        check_ending(output)
    elif target.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise KnowtraceError(
            f"A model is saved as JSON, so -o {printable(output)} should end in .json. "
            "`knowtrace params MODEL -o FILE` then writes the table."
        )


def _given(arguments: Namespace, names: Any) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _read_options(arguments: Namespace) -> dict[str, Any]:
    return _given(arguments, ReadOptions.__annotations__)


def _fit_options(arguments: Namespace) -> dict[str, Any]:
    from knowtrace.fitting.options import OPTION_NAMES

    options = _given(arguments, OPTION_NAMES)
    return options | ({"start": kt.load(options["start"])} if "start" in options else {})


def _log_for(model: "kt.Model", arguments: Namespace) -> Log:
    return as_log(arguments.log, _read_options(arguments), model.read_options)


def _say_how_read(log: Log, model: "kt.Model") -> None:
    say(log.summary)
    known = set(model.skills)
    if unseen := [skill for skill in log.skills.names if skill not in known]:
        say(f"New to the model, so given its pooled values: {counted(len(unseen), 'skill')} ({listed(unseen, 3)}).")


def fit(arguments: Namespace) -> None:
    from knowtrace.fitting.fit import fit_log, log_to_fit
    from knowtrace.fitting.options import checked_options

    options = checked_options(_fit_options(arguments))
    with progress_bar():
        log = log_to_fit(arguments.log, options, _read_options(arguments))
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
        log = _log_for(model, arguments)
        # Between text files the user's own cells pass through as they were typed.
        as_typed = not arguments.output or check_ending(arguments.output) in (".csv", ".tsv")
        table = log.source.with_columns(
            tracing.predictions(model, log), log.source.columns if as_typed else log.id_columns
        )
    deliver(table, arguments.output)
    _say_how_read(log, model)


def mastery(arguments: Namespace) -> None:
    model = kt.load(arguments.model)
    threshold = model.threshold_or(arguments.threshold)
    with progress_bar():
        log = _log_for(model, arguments)
        table = model.mastery(log, threshold)
    deliver(table, arguments.output)
    _say_how_read(log, model)
    say(f"Mastered at {threshold:g}: {table['mastered'].sum():,} of {table.height:,} pairs of student and skill.")


_COMMANDS: dict[str, Callable[[Namespace], int | None]] = {
    command.__name__: command for command in (fit, params, predict, mastery)
}
