"""The commands and their options, under the names that they have in Python."""

import argparse
from typing import Any

from knowtrace.cli import values
from knowtrace.core.version import __version__


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="knowtrace",
        description="Bayesian Knowledge Tracing: fit each skill's parameters, and tell who has mastered what.",
        epilog="Start with: knowtrace fit answers.csv -o model.json",
    )
    parser.add_argument("--version", action="version", version=f"knowtrace {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, *inputs: str, output: str = _TABLE_OUTPUT) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        sub.usage = " ".join(["%(prog)s", *(kind.upper() for kind in inputs), "[options]"])
        for kind in inputs:
            sub.add_argument(kind, metavar=kind.upper(), help=_INPUTS[kind])
        sub.add_argument("-o", "--output", metavar="FILE", help=output)
        if "log" in inputs:
            _add_read_options(sub.add_argument_group("reading the log"))
        return sub

    fit = command("fit", "fit each skill's parameters", "log", output="where to save the model (JSON)")
    add_fit_options(fit.add_argument_group("fitting"))
    command("params", "show a model's parameters", "model")
    command("predict", "add predictions and beliefs to each row of a log", "model", "log")
    _add_threshold(command("mastery", "tell who has mastered what", "model", "log"))
    return parser


_TABLE_OUTPUT = "write to a .csv, .tsv, .parquet or .json file"
_INPUTS = {"log": "the answers: a CSV, TSV or Parquet file", "model": "a model file"}


def _add_threshold(parser: Any, default: str = "the model's") -> None:
    parser.add_argument(
        "--threshold", type=float, metavar="P", help=f"the belief that counts as mastery (default: {default})"
    )


def _add_read_options(group: Any) -> None:
    for role, meaning in (
        ("student", "who answered"),
        ("skill", "the skill practised"),
        ("correct", "1 right, 0 wrong, -1 practice without evidence"),
        ("item", "the question"),
        ("order", "a number or time to sort by"),
        ("step", "shared by the rows of one answer with several skills"),
    ):
        group.add_argument(f"--{role}", metavar="COLUMN", help=meaning)
    for role, meaning in (
        ("item", "ignore items"),
        ("order", "keep the rows' order"),
        ("step", "each row is one answer"),
    ):
        group.add_argument(f"--no-{role}", dest=role, action="store_const", const=False, help=meaning)
    group.add_argument("--pass-mark", type=float, metavar="SCORE", help="the lowest score that counts as right")
    group.add_argument("--outcomes", type=values.outcomes, metavar="MAP", help="what each value means, as in 1=1,2=0")
    group.add_argument("--day-first", action="store_const", const=True, help="01/02/2024 is the first of February")
    group.add_argument("--month-first", dest="day_first", action="store_const", const=False, help="it is January 2")
    group.add_argument("--attempts", choices=("all", "first"), help="first: only a student's first try at each item")


def add_fit_options(group: Any) -> None:
    group.add_argument("--method", help="auto (default)")
    group.add_argument("--forgetting", action="store_const", const=True, help="also estimate forgetting")
    _add_threshold(group, "0.95")
    group.add_argument("--constraints", metavar="KIND", help="valid (default), half (guess and slip under 0.5) or none")
    for name, parse, shape, meaning in (
        (
            "--bounds",
            values.pair,
            "NAME=LOW:HIGH",
            "such as guess=0:0.3; repeat for more; NAME@SKILL for one skill",
        ),
        ("--fixed", float, "NAME=VALUE", "such as slip=0.1, or slip@fractions=0.1"),
        ("--beta-priors", values.pair, "NAME=A:B", "such as learn=2:8"),
    ):
        group.add_argument(name, action=values.per_parameter(parse), metavar=shape, help=meaning)
    group.add_argument("--pooling", type=float, metavar="K", help="the pull toward the fit of all skills (default: 4)")
    group.add_argument("--start", metavar="MODEL", help="a model to start from")
    group.add_argument(
        "--keep-skills", action="store_const", const=True, help="keep skills of --start that the log lacks"
    )
    group.add_argument("--iterations", type=int, metavar="N", help="the most steps for one skill")
    group.add_argument("--tolerance", type=float, metavar="GAIN", help="stop when a step gains less log-likelihood")
