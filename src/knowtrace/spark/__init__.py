"""`fit` and `predict` on a Spark DataFrame. Whole skills go to the executors, which run the usual code on them."""

from knowtrace.core.extras import require_extra

require_extra("spark")

from knowtrace.spark.jobs import fit, predict  # noqa: E402

__all__ = ["fit", "predict"]
