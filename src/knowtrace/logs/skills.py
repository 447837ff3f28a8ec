"""Cells that name skills: in several columns, as lists, or joined by a separator."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from knowtrace.kernels.codes import numbered
from knowtrace.logs.columns import BETWEEN_SKILLS
from knowtrace.logs.formats import Layout
from knowtrace.logs.ids import MISSING, Ids, as_text, encode, joined
from knowtrace.logs.log import Log


def skill_cells(columns: Mapping[str, Ids], layout: Layout) -> Ids:
    """Each row's skills as one id, which `one_entry_per_skill` takes apart."""

    def cleaned(cells: Ids, separator: str | None) -> Ids:
        names = cells.names.replace(layout.no_skill, [None] * len(layout.no_skill)) if layout.no_skill else cells.names
        names = names.str.replace_all(separator, BETWEEN_SKILLS, literal=True) if separator else names
        return cells if names is cells.names else cells.renamed(names)

    cells = joined([cleaned(columns[name], layout.skill_separator) for name in layout.roles["skill"]], BETWEEN_SKILLS)
    return _named(cells, cleaned(columns[layout.skill_ids], "_")) if layout.skill_ids else cells


def _named(names: Ids, ids: Ids) -> Ids:
    """ASSISTments' skills by name, or by id where the name is blank. Its collapsed files join a step's ids as
    `1_13`, and name only one of them, so those are looked up from the rows with a single id."""
    width = len(ids.names) + 1
    codes, pairs = numbered((names.codes + np.int64(1)) * width + ids.codes + 1)
    name, id = (
        Ids(own - 1, whole.names, False).texts()
        for own, whole in zip(np.divmod(pairs, width), (names, ids), strict=True)
    )
    rows = pl.DataFrame({"name": name, "id": id})
    several = pl.col("id").str.contains(BETWEEN_SKILLS, literal=True)
    known = dict(rows.filter(~several).drop_nulls().unique().sort("name").select("id", "name").rows())
    spelled = {
        cell: BETWEEN_SKILLS.join(known.get(part, part) for part in cell.split(BETWEEN_SKILLS)) for cell in ids.names
    }
    by_id = pl.col("id").replace(spelled)
    return Ids(codes, name).renamed(
        rows.select(pl.when(several).then(by_id).otherwise(pl.coalesce("name", by_id))).to_series()
    )


def one_entry_per_skill(log: Log, always_steps: bool) -> Log:
    """Give each skill of a cell its own entry. A row's entries form a step, unless a column says otherwise."""
    cells = log.skills.names
    if not always_steps and not cells.str.contains(BETWEEN_SKILLS, literal=True).any():
        return log
    parts = pl.DataFrame({"cell": np.arange(len(cells)), "skill": cells.str.split(BETWEEN_SKILLS)}).explode("skill")
    parts = parts.with_columns(as_text(parts["skill"])).drop_nulls().unique(maintain_order=True)
    skills, sizes = encode(parts["skill"]), np.bincount(parts["cell"].to_numpy(), minlength=len(cells))
    log = log.take(sizes[log.skills.codes] > 0, "without a skill") if not sizes.all() else log
    kept = np.flatnonzero(sizes)[log.skills.codes]
    firsts, counts = (sizes.cumsum() - sizes)[kept], sizes[kept]
    entries = np.repeat(np.arange(len(log)), counts)
    within = np.arange(len(entries)) - (counts.cumsum() - counts)[entries]

    if log.steps is None:
        log = replace(log, steps=encode(pl.Series(log.rows)))
    elif not log.steps.complete:
        own = "row " + pl.Series(log.rows).cast(pl.String)
        log = replace(log, steps=encode(own.zip_with(pl.Series(log.steps.codes == MISSING), log.steps.texts())))
    return replace(log.at(entries), skills=Ids(skills.codes[firsts[entries] + within], skills.names))
