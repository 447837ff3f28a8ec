"""Filling the page's template. Users' text is escaped in the markup, and reaches the script only as JSON."""

import functools
from importlib import resources
from typing import Any

import jinja2
import vl_convert

from knowtrace.analysis.attention import REASONS
from knowtrace.core.errors import counted, listed, printable
from knowtrace.core.version import __version__
from knowtrace.plot.files import VEGA_LITE

_MISSING = "\N{EN DASH}"


def rendered(**content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    environment.filters |= {"counted": counted, "listed": listed, "printable": printable, "shown": _shown}
    return environment.get_template("page.html").render(
        content,
        skills=[skill | {"name": printable(skill["name"])} for skill in content["skills"]],
        version=__version__,
        kinds={code: reason._asdict() for code, reason in REASONS.items()},
        style=_asset("page.css"),
        scripts=[_vega(), "\n".join(map(_asset, ["charts.js", "details.js", "table.js"]))],
    )


def _shown(value: float | None, form: str) -> str:
    return _MISSING if value is None else format(value, form)


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


@functools.cache
def _vega() -> str:
    return vl_convert.javascript_bundle(vl_version=VEGA_LITE).replace("</script", r"<\/script")  # type: ignore[call-arg]
