"""What several commands do with their arguments."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import knowtrace as kt
from knowtrace.cli.screen import say
from knowtrace.core.errors import KnowtraceError, counted, listed, printable
from knowtrace.core.reading import ReadOptions
from knowtrace.logs.files import check_ending
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log


def check_output(arguments: Namespace) -> None:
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


def given(arguments: Namespace, names: Any) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def read_options(arguments: Namespace) -> dict[str, Any]:
    return given(arguments, ReadOptions.__annotations__)


def fit_options(arguments: Namespace, earlier: Collection[str] = ()) -> dict[str, Any]:
    """`--start` is a model file, unless it names one of the `earlier` fits of a comparison."""
    from knowtrace.fitting.options import OPTION_NAMES

    options = given(arguments, OPTION_NAMES)
    return options | (
        {"start": kt.load(options["start"])} if "start" in options and options["start"] not in earlier else {}
    )


def log_for(model: "kt.Model", arguments: Namespace) -> Log:
    return as_log(arguments.log, read_options(arguments), model.read_options)


def say_how_read(log: Log, model: "kt.Model") -> None:
    say(log.summary)
    known = set(model.skills)
    if unseen := [skill for skill in log.skills.names if skill not in known]:
        say(f"New to the model, so given its pooled values: {counted(len(unseen), 'skill')} ({listed(unseen, 3)}).")
