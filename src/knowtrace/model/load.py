"""`load`: a model from a file."""

import json
from pathlib import Path

from knowtrace.core.errors import KnowtraceError, printable
from knowtrace.core.files import FilePath, file_errors
from knowtrace.model.file import FORMAT, model_fields
from knowtrace.model.model import Model

LARGEST_FILE = 1 << 30


def load(path: FilePath) -> Model:
    """Read a file that `Model.save` wrote."""
    source = printable(str(path))
    with file_errors(path, "read"):
        file = Path(path).expanduser()
        if file.stat().st_size > LARGEST_FILE:
            raise KnowtraceError(f"{source} is over 1 GiB, which is too large for a model. Is it the log?")
        content = file.read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise KnowtraceError(f"{source} is not a model file: it is not complete JSON ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise KnowtraceError(f"{source} is not a knowtrace model file. `knowtrace fit` writes one.")
    return Model(**model_fields(document, source))
