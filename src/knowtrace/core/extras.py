"""Features whose libraries are installed only on request."""

import importlib.util

from knowtrace.core.errors import KnowtraceError

_MODULES = {
    "plot": ["altair", "jinja2", "vl_convert"],
    "server": ["fastapi", "sqlalchemy", "uvicorn"],
    "postgres": ["psycopg"],
    "spark": ["pyarrow", "pyspark"],
}


def require_extra(extra: str) -> None:
    if not all(map(importlib.util.find_spec, _MODULES[extra])):
        raise KnowtraceError(f'This needs the {extra} extra. In the knowtrace folder, run: pip install ".[{extra}]"')
