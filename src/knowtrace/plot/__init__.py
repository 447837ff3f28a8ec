"""Charts. Each function gives an Altair chart, which shows in a notebook; `save` writes it as PNG, SVG or PDF."""

from knowtrace.core.extras import require_extra

require_extra("plot")

from knowtrace.plot.comparison import compared_parameters, compared_scores, fit_times  # noqa: E402
from knowtrace.plot.files import save  # noqa: E402
from knowtrace.plot.learning import curve_shapes, learning_curve  # noqa: E402
from knowtrace.plot.properties import curve, curve_family, update_maps  # noqa: E402
from knowtrace.plot.quality import calibration, parameters, practice  # noqa: E402
from knowtrace.plot.region import valid_region  # noqa: E402
from knowtrace.plot.students import belief, mastery  # noqa: E402

__all__ = [
    "belief", "calibration", "compared_parameters", "compared_scores", "curve", "curve_family", "curve_shapes",
    "fit_times", "learning_curve", "mastery", "parameters", "practice", "save", "update_maps", "valid_region",
]  # fmt: skip
