import sys

from knowtrace.cli.main import run

sys.exit(run())
