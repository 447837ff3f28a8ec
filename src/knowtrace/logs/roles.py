"""Which column plays which role."""

import re
from collections.abc import Mapping
from typing import Any

from knowtrace.core.checks import suggestion
from knowtrace.core.errors import KnowtraceError, listed, quoted
from knowtrace.core.reading import ROLES
from knowtrace.logs.source import Source

_REQUIRED = ("student", "skill", "correct")

# Names without case, spaces or punctuation. A role's own name wins; two of the others are a question.
USUAL_NAMES = {
    "student": "studentid studentname user userid username learner learnerid anonstudentid anonid",
    "skill": "skills skillid skillname kc kcid kcdefault knowledgecomponent concept conceptid",
    "correct": "iscorrect correctness outcome correctfirstattempt score",
    "item": "itemid problem problemid question questionid qid",
    "order": "orderid timestamp time datetime",
    "step": "",
}


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def find_roles(
    source: Source, given: Mapping[str, Any], settled: Mapping[str, str], needs_items: bool
) -> dict[str, str]:
    """Role -> column, for the roles that have one: as `settled` by the format, as `given`, or by the usual names."""
    roles = {role: find_column(source, name, role) for role, name in given.items() if name is not False} | dict(settled)
    for role, column in roles.items():
        sharers = [other for other in roles if roles[other] == column]
        if len(sharers) > 1 and role in ("student", "correct"):
            raise KnowtraceError(f"Column {quoted(column)} is named for both {' and '.join(sharers[:2])}.")

    for role in ROLES:
        if role in roles or (role in given and role not in _REQUIRED):
            continue
        free = [column for column in source.columns if column not in roles.values()]
        found = [column for column in free if plain(undoubled(column)) == role]
        found = found or [column for column in free if plain(undoubled(column)) in USUAL_NAMES[role].split()]
        if len(found) == 1:
            roles[role] = found[0]
        elif found and (role != "item" or needs_items):
            raise KnowtraceError(
                f"{source.name}: columns {listed(map(undoubled, found))} could each be the {role}. "
                f"Choose one with --{role} (in Python, {role}=), or rename the other."
            )
        elif role in _REQUIRED or (role == "item" and needs_items):
            raise KnowtraceError(
                f"{source.name} has no column that looks like {quoted(role)}; its header holds "
                f"{listed(source.columns, 12) or 'nothing'}. Name the column with --{role} (in Python, {role}=)."
            )
    return {role: roles[role] for role in ROLES if role in roles}


def matching_columns(source: Source, name: str) -> list[str]:
    """The columns of this name, or failing that, of this name but for case, spaces and punctuation."""
    exact = [column for column in source.columns if undoubled(column) == name]
    return exact or [column for column in source.columns if plain(column) == plain(name) != ""]


def find_column(source: Source, name: object, purpose: str) -> str:
    found = matching_columns(source, str(name))
    if len(found) > 1:
        raise KnowtraceError(f"{source.name} has {len(found)} columns called {quoted(name)}. Rename all but one.")
    if not found:
        raise KnowtraceError(
            f"{source.name} has no column {quoted(name)} (named for {purpose}); its header holds "
            f"{listed(source.columns, 12)}.{suggestion(name, source.columns)}"
        )
    return found[0]


def undoubled(column: str) -> str:
    """A repeated header as the file has it, without the ending that Polars adds."""
    return re.sub(r"_duplicated_\d+$", "", column)
