"""The entry point. It imports the library only once the arguments are known to be good, so `--help` is quick."""

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from knowtrace.cli.parser import build_parser
from knowtrace.core.errors import KnowtraceError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def run() -> int:
    """The program. Importing makes many objects and no garbage, so looking for garbage then only costs time."""
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()
    return code


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        parser = build_parser()
        parsed = parser.parse_args(arguments)
        if parsed.command is None:
            parser.print_help(sys.stderr)
            return BAD_INPUT
        importlib.import_module("knowtrace.cli.shared").check_output(parsed)
        code: int = (
            getattr(importlib.import_module(f"knowtrace.cli.{parsed.home}"), parsed.command.replace("-", "_"))(parsed)
            or 0
        )
        sys.stdout.flush()
        return code
    except KnowtraceError as error:
        print(f"knowtrace: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("knowtrace: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it flushes on exit.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
