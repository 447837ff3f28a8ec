"""The HTTP service. Answers are the record; every state is derived from them."""

from knowtrace.core.extras import require_extra

require_extra("server")
