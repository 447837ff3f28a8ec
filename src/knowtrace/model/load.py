"""Models from files, and parameters out to other tools."""

import json
import re
from pathlib import Path
from typing import Any

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, NotAModelError, listed, printable
from knowtrace.core.files import FilePath, file_errors, replacing
from knowtrace.core.parameters import DEFAULT_THRESHOLD, NAMES
from knowtrace.model import other_tools
from knowtrace.model.columns import given_fields
from knowtrace.model.file import FORMAT, model_fields
from knowtrace.model.model import Model, checked_model

LARGEST_FILE = 1 << 30


def load(path: FilePath) -> Model:
    """Read a knowtrace model, or parameters from pyBKT, hmm-scalable, OATutor or a plain table.

    The kind is told from the content. Other tools' parameters are taken as they are, safe or not, with a
    threshold of 0.95: `audit` them.
    """
    source = printable(str(path))
    with file_errors(path, "read"):
        file = Path(path).expanduser()
        if file.stat().st_size > LARGEST_FILE:
            raise NotAModelError(f"{source} is over 1 GiB, which is too large for a model. Is it the log?")
        with file.open("rb") as stream:
            beginning = stream.read(4096)
            # Only the first sign matters here, in whichever Unicode encoding.
            opening = beginning.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
            content = beginning + stream.read(LARGEST_FILE) if opening.startswith((b"{", b"[", b"SolverId")) else None
    if beginning.startswith(b"\x80"):
        raise KnowtraceError(
            f"{source} is a pickle, which knowtrace never opens, since that can run code. "
            'From pyBKT, write the table instead: model.params().to_csv("params.csv")'
        )
    if content is None or re.match(rb'\{\s*"[^\n]*\}\s*\n\s*\{', opening):  # A table, perhaps as JSON Lines.
        return Model.from_params(path)
    if opening.startswith(b"SolverId"):
        columns = other_tools.from_hmm_scalable(content.decode("utf-8-sig", "backslashreplace"), source)
        return Model(**given_fields(columns, source), threshold=DEFAULT_THRESHOLD)
    return _from_json(content, source)


def _from_json(content: bytes, source: str) -> Model:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            repeated = [key for key, value in pairs if entries[key] != value]
            if repeated:
                raise KnowtraceError(f"{source} gives {listed(repeated)} twice, with different values. Keep one.")
        return entries

    try:
        document = json.loads(content, object_pairs_hook=without_repeats)
    except KnowtraceError:
        raise
    except (ValueError, RecursionError) as error:
        raise NotAModelError(f"{source} is not a model file: it is not complete JSON ({error}).") from None
    if isinstance(document, list):
        return Model.from_params(document)
    if document.get("format") == FORMAT:
        return Model(**model_fields(document, source))
    if other_tools.is_oatutor(document):
        return Model(**given_fields(other_tools.from_oatutor(document), source), threshold=DEFAULT_THRESHOLD)
    raise NotAModelError(
        f"{source} is neither a knowtrace model nor OATutor's parameters. `knowtrace fit` writes a model."
    )


def export(model: Model, path: FilePath, format: str | None = None) -> None:
    """Write a model's parameters for another tool: as "oatutor" (the default for .json) or "csv".

    Neither holds the threshold or the pooled parameters. Forgetting is refused for OATutor, which lacks it.
    """
    checked_model(model).require_plain("export")
    if (format := format or {".json": "oatutor", ".csv": "csv"}.get(Path(path).suffix.lower())) is None:
        raise KnowtraceError(
            f"Cannot tell the format of {printable(str(path))}. End it in .json or .csv, or name the format."
        )
    checks.choice("format", format, ("oatutor", "csv"))
    with replacing(path) as file:
        if format == "oatutor":
            file.write(other_tools.to_oatutor(model).encode())
        else:
            from knowtrace.logs.writing import write_csv

            write_csv(model.params().select("skill", *NAMES), file)
