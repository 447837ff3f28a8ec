"""The exports that knowtrace knows, each described as a `Layout`. Columns that the user names always win."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from knowtrace.core.errors import KnowtraceError, listed
from knowtrace.core.reading import ANSWER_ID, ROLES
from knowtrace.logs.outcomes import NO_OUTCOME
from knowtrace.logs.roles import USUAL_NAMES, find_column, find_roles, plain, undoubled
from knowtrace.logs.source import Source

_DATASHOP_OUTCOMES = {"correct": 1, "incorrect": 0, "hint": 0, "study": -1, "unknown": NO_OUTCOME, ".": NO_OUTCOME}
_KC = re.compile(r"\s*KC\s*\((.*)\)(\.\d+)?\s*", re.IGNORECASE)  # pandas marks a repeated name with .1, .2, ...


@dataclass(frozen=True)
class Layout:
    format: str
    roles: dict[str, list[str]]
    """Role -> columns. Several for the skill each hold skills; several for the item name it together."""
    skill_separator: str | None = None
    skill_ids: str | None = None
    """ASSISTments' column of ids, which stand in for blank names."""
    no_skill: tuple[str, ...] = ()
    outcomes: Mapping[str, int] | None = None
    wanted: dict[str, tuple[str, Callable[[str], bool]]] = field(default_factory=dict)
    """Reason for leaving rows out -> a column, and which of its values to keep."""
    identity: list[str] = field(default_factory=list)
    """Rows that agree in these, the student, the order and the outcome are one row, repeated."""


def header_names(given: Mapping[str, Any]) -> list[str]:
    """Names that mark a row as a log's header."""
    usual = [name for role in ROLES for name in (role, *USUAL_NAMES[role].split())]
    return [*usual, "Problem Name", "Step Name", *(given[role] for role in ROLES if given.get(role))]


def find_layout(source: Source, given: Mapping[str, Any], needs_items: bool) -> Layout:
    columns = {plain(column): column for column in reversed(source.columns)}
    for recognise in _service, _hmm_scalable, _assistments, _datashop, _plain:
        if layout := recognise(source, columns, given):
            break
    assert layout is not None
    own = {role: found for role, found in layout.roles.items() if found and (role not in given or role == "skill")}
    named = {role: given[role] for role in ROLES if role in given and role not in own}
    if layout.roles:  # In a known export, other columns play no role, whatever they are called.
        named = {role: False for role in ("item", "order", "step") if role not in own} | named
    settled = {role: own[role][0] for role in own}
    roles = {role: [column] for role, column in find_roles(source, named, settled, needs_items).items()} | own
    if needs_items and "item" not in roles:
        raise KnowtraceError(f'{source.name}: attempts="first" needs items. Name their column with --item.')
    separator = given.get(
        "skill_separator", layout.skill_separator or ("~~" if _KC.fullmatch(roles["skill"][0]) else None)
    )
    return replace(layout, roles={role: roles[role] for role in ROLES if role in roles}, skill_separator=separator)


def _present(columns: Mapping[str, str], names: str) -> list[str]:
    return [columns[name] for name in names.split() if name in columns]


def _plain(source: Source, columns: Mapping[str, str], given: Mapping[str, Any]) -> Layout | None:
    return Layout("pyBKT" if len(_present(columns, "orderid userid skillname correct")) == 4 else "plain table", {})


def _service(source: Source, columns: Mapping[str, str], given: Mapping[str, Any]) -> Layout | None:
    if ANSWER_ID not in source.columns:
        return None
    roles = {role: [role] for role in ROLES if role in source.columns and role not in given}
    return Layout("knowtrace service", roles, outcomes={"1": 1, "0": 0, "-1": -1})


def _hmm_scalable(source: Source, columns: Mapping[str, str], given: Mapping[str, Any]) -> Layout | None:
    if not source.headerless:
        return None
    roles = {role: [role] for role in ("student", "correct", "item")}
    return Layout("hmm-scalable", roles, "~", no_skill=(".",), outcomes={"1": 1, "2": 0, ".": -1})


def _assistments(source: Source, columns: Mapping[str, str], given: Mapping[str, Any]) -> Layout | None:
    names, ids = _present(columns, "skillname"), _present(columns, "skillid")
    if (
        len(_present(columns, "orderid userid correct")) < 3
        or not _present(columns, "original assistmentid")
        or not (names or ids)
    ):
        return None
    skill = [find_column(source, given["skill"], "skill")] if "skill" in given else names or ids
    usual = {"student": "userid", "correct": "correct", "item": "problemid", "order": "orderid", "step": "orderid"}
    keeps_all = given.get("scaffolding") or "original" not in columns
    return Layout(
        "ASSISTments",
        {"skill": skill, **{role: _present(columns, name) for role, name in usual.items()}},
        skill_separator="_" if skill == ids else None,
        skill_ids=ids[0] if ids and skill == names else None,
        no_skill=("NA", "NULL"),
        wanted={}
        if keeps_all
        else {"scaffolding": (columns["original"], lambda value: value.casefold() not in ("0", "0.0", "false"))},
    )


def _datashop(source: Source, columns: Mapping[str, str], given: Mapping[str, Any]) -> Layout | None:
    if "anonstudentid" not in columns:
        return None
    if "correctfirstattempt" in columns:
        format, correct, order = "KDD Cup / Cognitive Tutor", "correctfirstattempt", "row"
    elif "firstattempt" in columns:
        format, correct, order = "DataShop student-step", "firstattempt", "firsttransactiontime row"
    elif "attemptatstep" in columns and "outcome" in columns:
        format, correct, order = "DataShop transactions", "outcome", "time row"
    else:
        return None
    levels = [column for column in source.columns if re.match(r"\s*Level\s*\(", column, re.IGNORECASE)]
    item = [*levels, *_present(columns, "problemhierarchy problemname stepname")]
    roles = {
        "student": [columns["anonstudentid"]],
        "skill": _kc_columns(source, given.get("skill")),
        "correct": [columns[correct]],
        "item": item,
        "order": _present(columns, order)[:1],
    }
    # An export of several samples lists a row once for each sample that has it.
    sampled = _present(columns, "sample samplename") and "stepname" in columns
    first = (
        {"later attempts": (columns["attemptatstep"], lambda value: value in ("1", "1.0", "."))}
        if correct == "outcome"
        else {}
    )
    return Layout(
        format,
        roles,
        "~~",
        no_skill=(".",),
        outcomes=None if correct == "correctfirstattempt" else _DATASHOP_OUTCOMES,
        wanted=first,
        identity=[*item, *_present(columns, "problemview transactionid")] if sampled else [],
    )


def _kc_columns(source: Source, named: str | None) -> list[str]:
    """The columns of one KC model, which may be named with or without its `KC (...)`."""
    models: dict[str, list[str]] = {}
    for column in source.columns:
        if found := _KC.fullmatch(undoubled(column)):
            models.setdefault(found[1].strip(), []).append(column)
    wanted = "Default" if named is None else found[1].strip() if (found := _KC.fullmatch(named)) else named
    if chosen := models.get(wanted) or next((models[m] for m in models if m.casefold() == wanted.casefold()), None):
        return chosen
    if named is None and len(models) <= 1:
        return next(iter(models.values()), [])
    if named is not None and (not models or any(plain(column) == plain(named) for column in source.columns)):
        return [find_column(source, named, "skill")]
    raise KnowtraceError(
        f"{source.name} has no KC model called {listed([wanted])}, but has {listed(models, 60)}. "
        "Choose one with --skill (in Python, skill=)."
    )
