"""The commands for a running tutor: serve, import, answers and diff."""

from argparse import Namespace

import knowtrace as kt
from knowtrace.cli.screen import deliver, progress_bar, say
from knowtrace.cli.shared import read_options
from knowtrace.core.errors import KnowtraceError, counted


def serve(arguments: Namespace) -> None:
    from knowtrace.server import running

    settings = {name: getattr(arguments, name) for name in ("host", "port", "workers", "threshold", "despite_errors")}
    running.serve(kt.load(arguments.model), arguments.db, say=say, **settings)


def import_answers(arguments: Namespace) -> None:
    from knowtrace.server.database import Database
    from knowtrace.server.transfer import import_log

    with progress_bar():
        log = kt.read_log(arguments.log, **read_options(arguments))
        new, repeated = import_log(database := Database(arguments.db), log, arguments.context or ())
    database.close()
    say(log.summary, f"Stored {counted(new, 'new answer')} in {database.name}; {repeated:,} were there already.")


def export_answers(arguments: Namespace) -> None:
    from knowtrace.server.database import Database
    from knowtrace.server.transfer import exported

    table = exported(database := Database(arguments.db, create=False))
    database.close()
    deliver(table, arguments.output)


def diff(arguments: Namespace) -> None:
    if arguments.table == "mastery" and not arguments.log:
        raise KnowtraceError("--table mastery needs a log, after the two models.")
    old, new = kt.load(arguments.old), kt.load(arguments.new)
    with progress_bar():
        found = kt.diff(old, new, arguments.log or None, arguments.threshold, **read_options(arguments))
    deliver(getattr(found, arguments.table), arguments.output)
    say(found)
    if arguments.table == "parameters":
        say(f"More with --table: skills{', mastery' * bool(arguments.log)}.")
