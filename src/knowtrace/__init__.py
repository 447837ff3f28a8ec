"""Fast, safe Bayesian Knowledge Tracing.

import knowtrace as kt

model = kt.fit("answers.csv")
model.params()
model.mastery("answers.csv")
"""

import importlib
from typing import TYPE_CHECKING, Any

from knowtrace.core.errors import KnowtraceError
from knowtrace.core.version import __version__

if TYPE_CHECKING:
    from knowtrace.analysis.comparison import compare
    from knowtrace.analysis.evaluation import evaluate
    from knowtrace.analysis.simulation import simulate
    from knowtrace.fitting.fit import fit
    from knowtrace.logs.log import Log
    from knowtrace.logs.read import read_log
    from knowtrace.model.load import load
    from knowtrace.model.model import Model

# Each name is imported on first use, since Polars and Numba take far longer to import than most calls to run.
_HOMES = {
    "Log": "logs.log",
    "Model": "model.model",
    "compare": "analysis.comparison",
    "evaluate": "analysis.evaluation",
    "simulate": "analysis.simulation",
    "fit": "fitting.fit",
    "load": "model.load",
    "read_log": "logs.read",
}

__all__ = [
    "KnowtraceError",
    "Log",
    "Model",
    "__version__",
    "compare",
    "evaluate",
    "fit",
    "load",
    "read_log",
    "simulate",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'knowtrace' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"knowtrace.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
