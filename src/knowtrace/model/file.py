"""The model file: versioned JSON, one skill to a line. Floats are written so that they read back exactly."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import NAMES, Parameters
from knowtrace.model.columns import COLUMNS, checked_columns, is_probability
from knowtrace.model.effects import effects_from

if TYPE_CHECKING:
    from knowtrace.model.model import Model

FORMAT, VERSION = "knowtrace-model", 1


def to_json(model: "Model") -> str:
    head = {
        "format": FORMAT,
        "version": VERSION,
        "threshold": model.threshold,
        "method": model.method,
        "fit_options": model.fit_options,
        "read_options": model.read_options,
        "pooled": model.pooled._asdict(),
    }
    encode = json.JSONEncoder(allow_nan=False).encode
    skills = (dict(zip(model.columns, values, strict=True)) for values in zip(*model.columns.values(), strict=True))
    lines = [f"  {encode(key)}: {encode(value)},\n" for key, value in head.items()]
    effects = f',\n  "effects": {encode(model.effects.document())}' if model.effects else ""
    return (
        "{\n" + "".join(lines) + '  "skills": [\n    ' + ",\n    ".join(map(encode, skills)) + f"\n  ]{effects}\n}}\n"
    )


def model_fields(document: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The arguments of `Model`, from a parsed model file."""
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise KnowtraceError(
            f"{source} has format version {version}, and this knowtrace reads up to {VERSION}. Upgrade knowtrace."
        )
    expected = {
        "version": int,
        "method": str,
        "fit_options": dict,
        "read_options": dict,
        "pooled": dict,
        "skills": list,
    }
    damaged = [key for key, kind in expected.items() if not isinstance(document.get(key), kind)]
    if not damaged and not all(is_probability(document["pooled"].get(name)) for name in NAMES):
        damaged = ["pooled"]
    if not damaged and not all(isinstance(skill, dict) for skill in document["skills"]):
        damaged = ["skills"]
    effects = effects_from(document["effects"]) if "effects" in document else None
    if damaged := damaged or ["effects"] * ("effects" in document and effects is None):
        raise KnowtraceError(f'{source} is a damaged model file: "{damaged[0]}" is missing or malformed.')
    try:
        threshold = checks.threshold(document.get("threshold"))
    except KnowtraceError as error:
        raise KnowtraceError(f"{source}: {error}") from None
    columns = {name: [skill.get(name) for skill in document["skills"]] for name in COLUMNS}
    return {
        "columns": checked_columns(columns, source),
        "pooled": Parameters(*(float(document["pooled"][name]) for name in NAMES)),
        "threshold": threshold,
        "effects": effects,
        **{key: document[key] for key in ("method", "fit_options", "read_options")},
    }
