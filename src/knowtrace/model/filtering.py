"""Any model, stepped through a log: the beliefs at each answer, and where each sequence ends."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from knowtrace.core.errors import listed, quoted
from knowtrace.core.levels import FACTORS
from knowtrace.core.parameters import NAMES, NO_EVIDENCE, RIGHT, Parameters
from knowtrace.core.progress import begin_stage
from knowtrace.kernels import filtering, richer
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.filtering import Wanted as Wanted
from knowtrace.logs.log import Log
from knowtrace.model.classes import classes_in
from knowtrace.model.effects import Effects, Term, slot_of

if TYPE_CHECKING:
    from knowtrace.model.model import Model


class Carried(NamedTuple):
    """Where a log's students stood before it began."""

    states: richer.States
    earlier: Mapping[str, Mapping[int, str]]
    """Column -> sequence -> its last value."""


class Traced(NamedTuple):
    each: filtering.Beliefs
    """The entries of a step have each their own p_correct here."""
    last: filtering.Endings
    seen: Flags | None
    """For each entry, whether the model has its classes."""
    states: richer.States | None


def parameters_for(model: "Model", skills: pl.Series) -> tuple[Floats, Flags]:
    """[skill, parameter] for the named skills, and whether the model has seen each."""
    positions = {skill: position for position, skill in enumerate(model.columns["skill"])}
    found = np.array([positions.get(skill, -1) for skill in skills.to_list()])
    table = np.vstack([np.array([model.columns[name] for name in NAMES]).T, model.pooled])
    return np.ascontiguousarray(table[found]), found >= 0


def fresh_states(population: Sequence[float], log: Log) -> richer.States:
    count = len(log.sequences.skills)
    weights = np.tile(np.array(population, np.float64), (len(log.students.names), 1))
    return richer.States(np.zeros((count, 3 * len(population))), np.ones(count, np.bool_), weights)


def trace(model: "Model", log: Log, wanted: Wanted = Wanted.BELIEFS, carried: Carried | None = None) -> Traced:
    """What is not `wanted` may be left empty. The `carried` states are brought up to date."""
    begin_stage("Tracing")
    parameters, sequences = parameters_for(model, log.skills.names)[0], log.sequences
    states = carried.states if carried else None
    if model.effects is None:
        return Traced(*filtering.run(sequences, parameters, wanted, states and states[:2]), None, states)
    states, timeline = states or fresh_states(model.population, log), log.timeline
    classes, known = class_codes(model.effects, log, carried.earlier if carried else {})
    beliefs = richer.beliefs(timeline, classes, tables_for(model.effects, log.skills.names, parameters), states)
    counts = (
        np.add.reduceat(flags, sequences.starts[:-1], dtype=np.int32)
        for flags in (sequences.outcomes == RIGHT, sequences.outcomes != NO_EVIDENCE)
    )
    seen = np.empty(len(log), np.bool_)
    seen[timeline.rows] = known
    last = filtering.Endings(beliefs.known_after[sequences.rows[sequences.starts[1:] - 1]], *counts)
    return Traced(beliefs, last, seen, states)


def class_codes(effects: Effects, log: Log, earlier: Mapping[str, Mapping[int, str]]) -> tuple[Integers, Flags]:
    """[answer, term] rows of the factors, in the timeline's order, and whether the model has all of an answer's."""
    classes, seen, first = np.empty((len(log), len(effects.terms)), np.int32), np.ones(len(log), np.bool_), 1
    for index, term in enumerate(effects.terms):
        found = classes_in(log, term.by, term.offsets, earlier.get(term.context.column))
        own = class_table(term).with_row_index("row", first).unique(["skill", "class"])
        rows = found.table.join(own, ["skill", "class"], "left", maintain_order="left")["row"].fill_null(0).to_numpy()
        if len(rows) and not rows.any():
            logging.getLogger("knowtrace").warning(
                "The model knows none of the log's values of %s, so each gets its skill's values: the log has %s, "
                "and the model %s.",
                *(quoted(term.by), listed(found.table["class"], 2), listed(term.classes, 2)),
            )
        classes[:, index] = np.append(0, rows)[found.codes]
        seen &= (classes[:, index] > 0) | (found.codes == 0)
        first += len(term.classes)
    return classes, seen


def class_table(term: Term) -> pl.DataFrame:
    return pl.DataFrame({"skill": term.skills, "class": term.classes}, dict.fromkeys(["skill", "class"], pl.String))


def tables_for(effects: Effects, skills: Sequence[str] | pl.Series, parameters: Floats) -> richer.Tables:
    offsets = [np.zeros((1, FACTORS))]
    for term in effects.terms:
        offsets.append(np.zeros((len(term.classes), FACTORS)))
        for name, values in term.offsets.items():
            offsets[-1][:, slot_of(term.by, name)] = values
    return richer.Tables(
        np.array([effects.odds(skill, Parameters(*p)) for skill, p in zip(skills, parameters.tolist(), strict=True)]),
        np.array([effects.limits_of(skill) for skill in skills], np.float64),
        np.exp(np.concatenate(offsets)),
        np.array(effects.population, np.float64),
        float(effects.drift),
        float(effects.ceiling),
    )
