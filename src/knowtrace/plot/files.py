"""Writing a chart to a file."""

from pathlib import Path

import altair as alt
import vl_convert

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, printable
from knowtrace.core.files import FilePath, replacing
from knowtrace.plot.style import Chart

VEGA_LITE = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
"""The version that Altair writes for, as vl-convert names it."""


def save(chart: Chart, path: FilePath, scale: float = 2.0) -> None:
    """Write a chart as PNG, SVG or PDF, by the file's ending, atomically. `scale` multiplies a PNG's pixels."""
    if not isinstance(chart, alt.TopLevelMixin):
        raise KnowtraceError("save takes a chart and then a path, as in save(plot.parameters(model), 'chart.png').")
    ending, scale = Path(path).suffix.lower(), checks.number("scale", scale, 0.1, 10.0)
    if ending == ".png":
        content = vl_convert.vegalite_to_png(chart.to_dict(), VEGA_LITE, scale)
    elif ending == ".svg":
        content = vl_convert.vegalite_to_svg(chart.to_dict(), VEGA_LITE).encode()
    elif ending == ".pdf":
        content = vl_convert.vegalite_to_pdf(chart.to_dict(), VEGA_LITE)
    else:
        raise KnowtraceError(f"Cannot tell what to write to {printable(str(path))}. End it in .png, .svg or .pdf.")
    with replacing(path) as file:
        file.write(content)
