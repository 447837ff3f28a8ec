"""Starting the service: the checks before it goes live, and its worker processes."""

import json
import os
import secrets
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, counted, listed, printable, quoted
from knowtrace.core.findings import CODES, ERROR
from knowtrace.model.load import load
from knowtrace.model.model import Model
from knowtrace.server.answers import LONGEST_SKILL
from knowtrace.server.app import create_app
from knowtrace.server.database import Database
from knowtrace.server.store import Store

_TOKEN, _SETTINGS = "KNOWTRACE_TOKEN", "KNOWTRACE_WORKER"


def serve(
    model: Model, url: str, host: str, port: int, workers: int, threshold: float | None, despite_errors: bool,
    say: Callable[[str], None],
) -> None:  # fmt: skip
    threshold, workers = model.threshold_or(threshold), checks.whole("--workers", workers, 1, 64)
    _check_model(model, threshold, despite_errors, say)
    port = _free_port(host, checks.whole("--port", port, 0, 65_535))
    if not (token := os.environ.get(_TOKEN, "").strip()):
        say(f"{_TOKEN} is not set, so this run's token is: {(token := secrets.token_urlsafe(32))}")
    store = Store(database := Database(url), model, threshold)
    _check_context(store, despite_errors, say)
    if replayed := store.replay_all():
        say(f"Replayed the answers of {counted(replayed, 'student')} under this model.")
    place = f"[{host}]" if ":" in host else host
    say(f"Serving {counted(len(model.skills), 'skill')} at http://{place}:{port}, with answers in {database.name}.")

    def run(app: FastAPI | str) -> None:
        # The access log would hold student ids, which stand in queries.
        uvicorn.run(
            app, host=host, port=port, workers=workers, factory=workers > 1, access_log=False, log_level="warning",
            ws="none", lifespan="off", proxy_headers=False, server_header=False,
        )  # fmt: skip

    if workers == 1:
        return run(create_app(store, token))
    database.close()
    with (
        tempfile.TemporaryDirectory() as folder
    ):  # A worker that restarts must get this model, whatever the file is now.
        model.save(copy := Path(folder) / "model.json")
        os.environ[_SETTINGS] = json.dumps([str(copy), url, threshold, token])
        return run(f"{__name__}:{worker_app.__name__}")


def worker_app() -> FastAPI:
    path, url, threshold, token = json.loads(os.environ[_SETTINGS])
    return create_app(Store(Database(url), load(path), threshold), token)


def _check_model(model: Model, threshold: float, despite_errors: bool, say: Callable[[str], None]) -> None:
    findings = list(model.findings(threshold))
    if unsafe := list(dict.fromkeys(skill for skill, finding in findings if CODES[finding.code][0] == ERROR)):
        problem = f"The audit finds errors in {counted(len(unsafe), 'skill')} ({listed(unsafe, 3)})."
        if not despite_errors:
            raise KnowtraceError(f"{problem} See `knowtrace audit`; refit or repair, or go on with --despite-errors.")
        say(problem)
    if long := [skill for skill in model.skills if len(skill.encode()) > LONGEST_SKILL]:
        say(f"Answers will be refused for {counted(len(long), 'skill')} with names of over {LONGEST_SKILL:,} bytes.")
    if beyond := [skill for skill, finding in findings if finding.code == "mastery_unreachable"]:
        say(f"Right answers never reach the threshold in {counted(len(beyond), 'skill')} ({listed(beyond, 3)}).")


def _check_context(store: Store, despite_errors: bool, say: Callable[[str], None]) -> None:
    for column in store.stepper.columns:
        if column != "item" and (lacking := store.answers_without(column)):
            problem = f"The model varies with {quoted(column)}, which {counted(lacking, 'stored answer')} lack."
            if not despite_errors:
                raise KnowtraceError(
                    f"{problem} Import their log again with --context {quoted(column)}, or treat it as blank there "
                    "with --despite-errors."
                )
            say(problem)


def _free_port(host: str, port: int) -> int:
    """Fail before the replay rather than after it. Port 0 stands for any that is free."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except (OSError, UnicodeError) as error:
        raise KnowtraceError(
            f"Cannot listen on {printable(host)}, port {port} ({error}). Set --host or --port."
        ) from None
