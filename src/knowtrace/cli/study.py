"""The commands that judge models and methods: evaluate, compare and simulate."""

import argparse
import shlex
from argparse import Namespace
from typing import Any

import knowtrace as kt
from knowtrace.cli.parser import add_fit_options
from knowtrace.cli.screen import deliver, progress_bar, say
from knowtrace.cli.shared import fit_options, given, log_for, read_options, say_how_read
from knowtrace.core.errors import KnowtraceError, counted, quoted
from knowtrace.logs.read import as_log


def evaluate(arguments: Namespace) -> None:
    if arguments.by and arguments.table:
        raise KnowtraceError("--by and --table each choose the table to show. Give one of them.")
    model = kt.load(arguments.model)
    with progress_bar():
        log = log_for(model, arguments)
        result = kt.evaluate(model, log, arguments.by)
    deliver(getattr(result, "by" if arguments.by else arguments.table or "overall"), arguments.output)
    say_how_read(log, model)


def compare(arguments: Namespace) -> None:
    common, fits = fit_options(arguments), {}
    for method in arguments.methods or ([] if arguments.fit else [common.get("method", "auto")]):
        fits[method] = common | {"method": method}
    for text in arguments.fit or []:
        name, own = _named_fit(text)
        if name in fits:
            raise KnowtraceError(f"Two fits are called {quoted(name)}. Give each its own name.")
        fits[name] = common | fit_options(own, earlier=fits)
    for options in fits.values():
        if options.get("method") == "em" and arguments.split_seed is not None:
            options.setdefault("seed", arguments.split_seed)
    choices = given(arguments, ["folds", "terms", "term_order"])
    with progress_bar():
        richer = any(options.get("by") or options.get("item_effects") for options in fits.values())
        log = as_log(arguments.log, read_options(arguments), items=richer)
        result = kt.compare(log, fits, seed=arguments.split_seed or 0, **choices)
    table = getattr(result, arguments.table)
    brief = [name for name in table.columns if not name.endswith(("_low", "_high", "calibration_error"))]
    deliver(table, arguments.output, brief)
    say(log.summary, f"Compared {result.protocol}.")
    if arguments.table == "overall":
        say("More with --table: tests, by_skill, times, disagreement.")


def _named_fit(text: str) -> tuple[str, Namespace]:
    """`forgetful: --forgetting`"""
    name, _, options = text.partition(":")
    parser = argparse.ArgumentParser(
        f"knowtrace compare --fit {quoted(name)}", "--fit 'NAME: OPTIONS'", allow_abbrev=False
    )
    add_fit_options(parser)
    if ":" not in text or not name.strip():
        parser.error("a name and a colon come first, as in --fit 'forgetful: --forgetting'")
    try:
        return name.strip(), parser.parse_args(shlex.split(options))
    except ValueError as error:
        parser.error(str(error))


def simulate(arguments: Namespace) -> None:
    names = ["students", "answers", "seed", "stop_at_mastery", "threshold", "stop_after", "terms"]
    options: dict[str, Any] = given(arguments, names)
    with progress_bar():
        table = kt.simulate(kt.load(arguments.model), **options)
    deliver(table, arguments.output)
    say(f"Simulated {counted(table.height, 'answer')}.")
