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
    from knowtrace import plot as plot
    from knowtrace import spark as spark
    from knowtrace.analysis.attention import attention
    from knowtrace.analysis.audit import audit, repair
    from knowtrace.analysis.comparison import compare
    from knowtrace.analysis.curves import curve_family, fit_curves, observed_curves
    from knowtrace.analysis.difference import diff
    from knowtrace.analysis.evaluation import evaluate
    from knowtrace.analysis.practice import practice, practice_left
    from knowtrace.analysis.simulation import simulate
    from knowtrace.fitting.fit import fit
    from knowtrace.logs.log import Log
    from knowtrace.logs.read import read_log
    from knowtrace.model.load import export, load
    from knowtrace.model.model import Model
    from knowtrace.model.tracer import Tracer
    from knowtrace.reporting.report import report

__all__ = [
    "KnowtraceError", "Log", "Model", "Tracer", "__version__", "attention", "audit", "compare", "curve_family", "diff",
    "evaluate", "export", "fit", "fit_curves", "load", "observed_curves", "practice", "practice_left", "read_log",
    "repair", "report", "simulate",
]  # fmt: skip

# Each name is imported on first use, since Polars and Numba take far longer to import than most calls to run.
_HOMES = {
    "analysis.attention": ["attention"],
    "analysis.audit": ["audit", "repair"],
    "analysis.comparison": ["compare"],
    "analysis.curves": ["curve_family", "fit_curves", "observed_curves"],
    "analysis.difference": ["diff"],
    "analysis.evaluation": ["evaluate"],
    "analysis.practice": ["practice", "practice_left"],
    "analysis.simulation": ["simulate"],
    "fitting.fit": ["fit"],
    "logs.log": ["Log"],
    "logs.read": ["read_log"],
    "model.load": ["export", "load"],
    "model.model": ["Model"],
    "model.tracer": ["Tracer"],
    "reporting.report": ["report"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("plot", "spark"):  # Not in __all__, so that `import *` works without their extras.
            return importlib.import_module(f"knowtrace.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(importlib.import_module(f"knowtrace.{home}"), name))
        raise AttributeError(f"module 'knowtrace' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
