"""What several commands do with their arguments."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import knowtrace as kt
from knowtrace.cli.screen import say
from knowtrace.core.errors import KnowtraceError, counted, listed, printable
from knowtrace.core.files import file_errors
from knowtrace.core.reading import ReadOptions

_OUTPUTS = ("repair", "save_state", "report")


def check_output(arguments: Namespace) -> None:
    """Refuse a hopeless output before the work, and never write over an input."""
    output, repair = arguments.output, getattr(arguments, "repair", None)
    outputs = {"-o": output} | {
        f"--{name}".replace("_", "-"): path for name, path in given(arguments, _OUTPUTS).items()
    }
    outputs = {option: name for option, name in outputs.items() if name}
    for option, name in outputs.items():
        with file_errors(name, "write"):
            target = Path(name).expanduser()
            if not target.parent.is_dir() or target.is_dir():
                problem = "it is a folder" if target.is_dir() else "its folder does not exist"
                raise KnowtraceError(f"Cannot write {printable(name)}: {problem}.")
            for kind in "log", "model", "old", "new", "state", "db":
                paths = getattr(arguments, kind, None) or []
                for source in (Path(path).expanduser() for path in ([paths] if isinstance(paths, str) else paths)):
                    if target.exists() and source.exists() and target.samefile(source):
                        raise KnowtraceError(
                            f"{option} {printable(name)} would overwrite the {kind}. Choose another name."
                        )
    if len({Path(name).resolve() for name in outputs.values()}) < len(outputs):
        raise KnowtraceError(f"{' and '.join(outputs)} name the same file.")
    if output and arguments.command not in ("fit", "export", "report"):
        from knowtrace.logs.writing import check_ending

        check_ending(output)
    saved = output if arguments.command == "fit" else repair
    if saved and Path(saved).suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise KnowtraceError(
            f"A model is saved as JSON, so {printable(saved)} should end in .json. "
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


def log_for(model: "kt.Model", arguments: Namespace) -> "kt.Log":
    from knowtrace.model import tracing

    return tracing.log_for(model, arguments.log, read_options(arguments))


def say_how_read(log: "kt.Log", model: "kt.Model") -> None:
    say(log.summary)
    known = set(model.skills)
    if unseen := [skill for skill in log.skills.names if skill not in known]:
        say(f"New to the model, so given its pooled values: {counted(len(unseen), 'skill')} ({listed(unseen, 3)}).")
