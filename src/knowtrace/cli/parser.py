"""The commands and their options, under the names that they have in Python."""

import argparse
import functools
from collections.abc import Callable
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
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="knowtrace")
    _add_main_job(functools.partial(_command, commands, "main_job"))
    _add_study(functools.partial(_command, commands, "study"))
    _add_properties(functools.partial(_command, commands, "properties"))
    _add_pictures(functools.partial(_command, commands, "pictures"))
    _add_live(functools.partial(_command, commands, "live"))
    return parser


def _command(commands: Any, home: str, name: str, summary: str, *inputs: str, output: str | None = "") -> Any:
    """A command that the function `name` in the module `home` carries out."""
    usage = " ".join(["%(prog)s", *(kind.upper() for kind in inputs), "[options]"])
    description = f"{summary[0].upper()}{summary[1:]}."
    command = commands.add_parser(name, help=summary, description=description, usage=usage, allow_abbrev=False)
    command.set_defaults(home=home, output=None)
    for kind in inputs:
        name = kind.strip("[]")
        command.add_argument(name, metavar=name.upper(), nargs={"log": "+", "[log]": "*"}.get(kind), help=_INPUTS[name])
    if output is not None:
        command.add_argument("-o", "--output", metavar="FILE", help=output or _TABLE_OUTPUT)
    if "log" in inputs or "[log]" in inputs:
        _add_read_options(command.add_argument_group("reading the log"))
    return command


def _add_main_job(command: Callable[..., Any]) -> None:
    fit = command("fit", "fit each skill's parameters", "log", output="where to save the model (JSON)")
    fit.add_argument("--report", metavar="FILE", help="also write an HTML report")
    add_fit_options(fit.add_argument_group("fitting"))
    command("inspect", "show how a log is understood: its format, its columns, and the rows left out", "log")
    params = command("params", "show a model's parameters", "model")
    instead = params.add_mutually_exclusive_group()
    instead.add_argument("--intervals", action="store_true", help="on a terminal too, show the 95%% intervals")
    instead.add_argument("--classes", action="store_true", help="show each class of a richer model")
    instead.add_argument("--items", action="store_true", help="show each item's difficulty")
    predict = command("predict", "add predictions and beliefs to each row of a log", "model", "log")
    instead = predict.add_mutually_exclusive_group()
    instead.add_argument("--hindsight", action="store_true", help="add instead the belief given later answers too")
    instead.add_argument("--state", metavar="FILE", help="go on from a saved state, as `mastery --save-state` writes")
    mastery = command("mastery", "tell who has mastered what", "model", "log")
    _add_threshold(mastery)
    mastery.add_argument("--abilities", action="store_true", help="show instead each student's ability")
    mastery.add_argument("--save-state", metavar="FILE", help="also save every student's state, for a tracer")


def _add_study(command: Callable[..., Any]) -> None:
    evaluate = command("evaluate", "score a model's predictions", "model", "log")
    evaluate.add_argument("--by", metavar="COLUMN", help="a row for each value of this column, such as skill")
    evaluate.add_argument("--table", choices=("overall", "by_skill", "calibration"), help="default: overall")

    compare = command("compare", "score several ways to fit on the same held-out answers", "log")
    compare.add_argument("--methods", type=values.names, metavar="A,B", help="one fit for each method, such as em,sem")
    compare.add_argument("--fit", action="append", metavar="'NAME: OPTIONS'", help="such as 'forgetful: --forgetting'")
    compare.add_argument("--folds", type=int, metavar="N", help="folds of students (default: 5)")
    compare.add_argument("--terms", metavar="COLUMN", help="instead, train on earlier terms and test on the next")
    compare.add_argument("--term-order", type=values.names, metavar="A,B", help="the terms from first to last")
    compare.add_argument("--seed", dest="split_seed", type=int, metavar="N", help="for all that is random (default: 0)")
    tables = ("overall", "by_skill", "tests", "times", "disagreement")
    compare.add_argument("--table", choices=tables, default="overall", help="default: overall")
    add_fit_options(compare.add_argument_group("fitting, for all fits"), seed=False)

    simulate = command("simulate", "draw a simulated log from a model", "model")
    simulate.add_argument("--students", type=int, metavar="N", help="default: 500")
    simulate.add_argument(
        "--answers", type=values.count_or_range, metavar="N", help="for each skill: 12 (default) or 4:20"
    )
    simulate.add_argument("--stop-at-mastery", action="store_const", const=True, help="end a sequence at mastery")
    simulate.add_argument("--threshold", type=float, metavar="P", help="end it at this belief")
    simulate.add_argument("--stop-after", type=int, metavar="N", help="end it after N right answers in a row")
    simulate.add_argument("--terms", type=values.count_or_names, metavar="N", help="deal students into terms: 4 or A,B")
    simulate.add_argument("--seed", type=int, metavar="N", help="default: 0")


def _add_properties(command: Callable[..., Any]) -> None:
    audit = command("audit", "find parameters that would make a tutor misbehave; exits with 1 on an error", "model")
    _add_threshold(audit)
    instead = audit.add_mutually_exclusive_group()
    instead.add_argument("--repair", metavar="FILE", help="save the nearest valid model, and show what moved")
    instead.add_argument("--fixed-points", action="store_true", help="show where runs of equal answers end")

    curves = command("curves", "learning curves: a model's, fitted to a log, or both side by side", "model", "[log]")
    curves.usage = "%(prog)s MODEL | LOG | MODEL LOG [options]"
    curves.add_argument("--criterion", choices=("likelihood", "squares"), help="for a log (default: likelihood)")
    curves.add_argument("--prior", type=float, metavar="P", help="for a log: work out the guess from this prior")
    curves.add_argument("--guess", type=float, metavar="P", help="for a log: work out the prior from this guess")
    instead = curves.add_mutually_exclusive_group()
    instead.add_argument("--opportunities", type=int, metavar="N", help="for a model: list the curves' points")
    instead.add_argument("--family", metavar="SKILL", help="for a model: list parameters with this skill's curve")

    practice = command(
        "practice", "what a threshold costs; with a log, the practice that each student has left", "model", "[log]"
    )
    _add_threshold(practice)
    practice.add_argument("--thresholds", type=values.numbers, metavar="P,P", help="several, such as 0.9,0.95,0.98")
    practice.add_argument("--streaks", type=values.counts, metavar="N,N", help="also stop after N right in a row")
    practice.add_argument("--cap", type=int, metavar="N", help="the most answers that anyone gives (default: 50)")
    practice.add_argument("--distribution", action="store_const", const=True, help="the share who stop at each answer")
    practice.add_argument("--students", type=values.names, metavar="A,B", help="with a log: only these students")

    export = command("export", "write parameters for another tool", "model", output="a .json or .csv file")
    export.add_argument("--format", choices=("oatutor", "csv"), help="default: by the file's ending")


def _add_pictures(command: Callable[..., Any]) -> None:
    report = command("report", "write one HTML page for a course team", "model", "[log]", output="default: report.html")
    _add_threshold(report)
    report.add_argument("--student-ids", action="store_true", help="list who has not mastered each skill")
    report.add_argument("--held-out", action="store_true", help="the model was fitted to none of these answers")
    report.add_argument("--no-refit", dest="refit", action="store_false", help="do not fit again for held-out scores")
    report.add_argument("--title", metavar="TEXT", help="the page's heading")


def _add_live(command: Callable[..., Any]) -> None:
    diff = command("diff", "show what would change if a new model replaced an old one", "old", "new", "[log]")
    diff.add_argument(
        "--table", choices=("parameters", "skills", "mastery"), default="parameters", help="default: parameters"
    )
    _add_threshold(diff, "each model's own")

    serve = command("serve", "trace mastery over HTTP, with the token in KNOWTRACE_TOKEN", "model", output=None)
    serve.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine reaches")
    serve.add_argument("--port", type=int, default=8000, metavar="N", help="default: 8000")
    serve.add_argument("--workers", type=int, default=1, metavar="N", help="processes (default: 1)")
    serve.add_argument("--despite-errors", action="store_true", help="go on despite audit errors, or missing context")
    _add_threshold(serve)

    incoming = command("import-answers", "add a log to the service's database", "log", output=None)
    incoming.add_argument("--context", type=values.names, metavar="A,B", help="other columns to keep, for --by")
    for each in serve, incoming, command("export-answers", "write the service's answers as a log"):
        meaning = "an SQLite file (default: knowtrace.db), or a URL such as postgresql://user@host/name"
        each.add_argument("--db", default="knowtrace.db", metavar="URL", help=meaning)


_TABLE_OUTPUT = "write to a .csv, .tsv, .parquet, .json or .jsonl file"
_INPUTS = {
    "log": "the answers: CSV, TSV, Parquet, JSON Lines or xlsx; one or more files, or - for standard input",
    "old": "the model in use",
    "new": "the model that would replace it",
    "model": "a model file, or parameters from pyBKT, hmm-scalable, OATutor or a plain table",
}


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
    group.add_argument("--skill-separator", metavar="TEXT", help="what stands between several skills in one cell")
    group.add_argument(
        "--scaffolding", action="store_const", const=True, help="keep ASSISTments' scaffolding questions"
    )
    group.add_argument("--encoding", metavar="NAME", help="for an unusual one, such as cp1251")
    group.add_argument("--separator", metavar="CHARACTER", help="for an unusual one between cells")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")


def add_fit_options(group: Any, seed: bool = True) -> None:
    group.add_argument("--method", help="auto (default), em, spectral, skt, sem or grid")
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
    meaning = "a parameter that varies, as in guess=template, learn=pair:item or prior=first:correct; repeat for more"
    group.add_argument("--by", action=values.Varying, metavar="NAME=COLUMN", help=meaning)
    group.add_argument("--ability", action="store_const", const=True, help="give each student a general ability")
    group.add_argument("--item-effects", action="store_const", const=True, help="give each item a difficulty")
    group.add_argument("--drift", type=float, metavar="P", help="the chance that ability changes (default: estimated)")
    group.add_argument("--start", metavar="MODEL", help="a model to start from")
    group.add_argument(
        "--keep-skills", action="store_const", const=True, help="keep skills of --start that the log lacks"
    )
    group.add_argument("--iterations", type=int, metavar="N", help="the most steps for one skill")
    group.add_argument("--tolerance", type=float, metavar="GAIN", help="stop when a step gains less log-likelihood")
    group.add_argument("--no-intervals", dest="intervals", action="store_const", const=False, help="skip the intervals")
    group.add_argument("--starts", type=int, metavar="N", help="em: random starts (default: 8)")
    if seed:
        group.add_argument("--seed", type=int, metavar="N", help="em: their seed (default: 0)")
    group.add_argument("--past", type=int, metavar="N", help="spectral, sem, skt: earlier answers used (default: 10)")
    group.add_argument("--future", type=int, metavar="N", help="skt: later answers used (default: 6)")
