"""Other tools' parameters: OATutor's JSON, hmm-scalable's model file and pyBKT's table."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from knowtrace.core.checks import id_text
from knowtrace.core.errors import KnowtraceError, counted, listed, quoted
from knowtrace.model.columns import Columns

if TYPE_CHECKING:
    from knowtrace.model.model import Model

_OATUTOR = {"probMastery": "prior", "probTransit": "learn", "probSlip": "slip", "probGuess": "guess"}
_PYBKT = {"prior": "prior", "learns": "learn", "forgets": "forget", "guesses": "guess", "slips": "slip"}


def is_oatutor(document: Any) -> bool:
    return isinstance(document, dict) and any(
        isinstance(entry, dict) and _OATUTOR.keys() & entry for entry in document.values()
    )


def from_oatutor(document: Mapping[str, Any]) -> Columns:
    entries = [entry if isinstance(entry, dict) else {} for entry in document.values()]
    columns = {name: [entry.get(key) for entry in entries] for key, name in _OATUTOR.items()}
    return {"skill": list(map(id_text, document)), "forget": [0.0] * len(entries), **columns}


def to_oatutor(model: "Model") -> str:
    parameters = model.parameters()
    if forgetful := [skill for skill, p in parameters.items() if p.forget]:
        raise KnowtraceError(
            f"OATutor has no forgetting, but {counted(len(forgetful), 'skill')} of this model can be forgotten "
            f"({listed(forgetful, 3)}). Fit without forgetting, or export as CSV."
        )
    entries = {skill: {key: getattr(p, name) for key, name in _OATUTOR.items()} for skill, p in parameters.items()}
    return json.dumps(entries, indent=4) + "\n"


def from_hmm_scalable(text: str, source: str) -> Columns:
    """Its first state is "known" and its first outcome "right"; matrices are written row by row."""
    lines = [line.rstrip().split("\t") for line in text.splitlines() if line.strip()]
    try:
        first = next(i for i, line in enumerate(lines) if line[0] == "PI") - 1
        head = {line[0]: line[1].strip() for line in lines[:first]}
        if head["SolverId"].split(".")[0] != "1" or (head["nS"], head["nO"], head.get("nZ", "1")) != ("2", "2", "1"):
            raise KnowtraceError(
                f"{source} is an hmm-scalable model, but not plain BKT by skill: it needs structure 1 (-s 1.x), "
                "two states, two outcomes and one slice."
            )
        rows = [
            (id_text(name[1]), float(pi[1]), float(a[3]), float(a[2]), float(b[3]), float(b[2]))
            for name, pi, a, b in zip(*[iter(lines[first:])] * 4, strict=True)
            if (pi[0], a[0], b[0], len(b)) == ("PI", "A", "B", 5)
        ]
        if len(rows) != int(head["nK"]):
            raise ValueError
    except KnowtraceError:
        raise
    except (ValueError, LookupError, StopIteration):
        raise KnowtraceError(f"{source} is an hmm-scalable model file, but is cut short or damaged.") from None
    return dict(
        zip(["skill", "prior", "learn", "forget", "guess", "slip"], map(list, zip(*rows, strict=True)), strict=True)
    )


def from_pybkt(long: Columns, source: str) -> Columns:
    """From the columns skill, param and value of pyBKT's `params()`."""
    skills: dict[str, dict[str, Any]] = {}
    for skill, param, value in zip(long["skill"], long["param"], long["value"], strict=True):
        if (name := _PYBKT.get(str(param).casefold())) is None:
            raise KnowtraceError(f"{source}: {quoted(param)} is none of pyBKT's parameters, {listed(_PYBKT)}.")
        if name in skills.setdefault(skill, {}):
            raise KnowtraceError(
                f"{source} has several values of {quoted(param)} for skill {quoted(skill)}. "
                "Only plain BKT can be read, without multigs, multilearn, multipair or multiprior."
            )
        skills[skill][name] = value
    defaults = {"forget": 0.0}
    return {
        "skill": list(skills),
        **{name: [own.get(name, defaults.get(name)) for own in skills.values()] for name in _PYBKT.values()},
    }
