"""A model applied to a log: predictions for each answer, and mastery for each student."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, counted, listed
from knowtrace.core.findings import is_unreachable
from knowtrace.core.parameters import NAMES, Parameters
from knowtrace.core.progress import begin_stage
from knowtrace.kernels import filtering
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.grouping import sort_by_code
from knowtrace.kernels.smoothing import smoothed
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.logs.tables import Added

if TYPE_CHECKING:
    from knowtrace.model.model import Model


def parameters_for(model: "Model", skills: pl.Series) -> tuple[Floats, Flags]:
    """[skill, parameter] for the named skills, and whether the model has seen each."""
    positions = {skill: position for position, skill in enumerate(model.columns["skill"])}
    found = np.array([positions.get(skill, -1) for skill in skills.to_list()])
    table = np.vstack([np.array([model.columns[name] for name in NAMES]).T, model.pooled])
    return np.ascontiguousarray(table[found]), found >= 0


def matched_parameters(model: "Model", log: Log) -> tuple[Floats, Flags]:
    """As `parameters_for`, but a log that shares no skill with the model is refused."""
    parameters, seen = parameters_for(model, log.skills.names)
    if not seen.any():
        raise KnowtraceError(
            f"{log.source.name} has none of the model's skills: it has {listed(log.skills.names, 3)}, and the model "
            f"{listed(model.columns['skill'], 3)}. Check that it is the right file, and the right skill column."
        )
    return parameters, seen


def beliefs(log: Log, parameters: Floats) -> filtering.Beliefs:
    """The beliefs for each entry of the log. The entries of one step share one prediction, their mean."""
    begin_stage("Tracing")
    found = filtering.beliefs(log.sequences, parameters)
    return found._replace(p_correct=step_means(log, found.p_correct))


def step_means(log: Log, values: Floats) -> Floats:
    if (leaders := log.leaders) is None:
        return values
    return np.bincount(leaders, values)[leaders] / np.bincount(leaders)[leaders]


def predictions(model: "Model", log: Log) -> dict[str, Any]:
    parameters, seen = matched_parameters(model, log)
    arrays = beliefs(log, parameters)._asdict()
    return arrays | {"seen": np.ones(len(log), np.bool_) if seen.all() else seen[log.skills.codes]}


def hindsights(model: "Model", log: Log) -> dict[str, Any]:
    return {"known_in_hindsight": smoothed(log.sequences, matched_parameters(model, log)[0])}


def predict(model: "Model", data: Any, options: Mapping[str, Any]) -> Any:
    log = as_log(data, options, model.read_options)
    return _handed_back(data, log, predictions(model, log))


def hindsight(model: "Model", data: Any, options: Mapping[str, Any]) -> Any:
    log = as_log(data, options, model.read_options)
    return _handed_back(data, log, hindsights(model, log))


def _handed_back(data: Any, log: Log, arrays: dict[str, Any]) -> Any:
    return log.answers.hstack(Added(arrays).series()) if data is log else log.beside_source(arrays)


def mastery(model: "Model", data: Any, threshold: float, options: Mapping[str, Any]) -> pl.DataFrame:
    log = as_log(data, options, model.read_options)
    parameters, seen = matched_parameters(model, log)
    forgetful = np.flatnonzero(parameters[:, NAMES.index("forget")])
    if beyond := [log.skills.names[int(k)] for k in forgetful if is_unreachable(Parameters(*parameters[k]), threshold)]:
        logging.getLogger("knowtrace").warning(
            "With forgetting, right answers never reach the threshold of %g in %s (%s), so nobody stays at mastery "
            "there. Lower the threshold, or fit without forgetting.",
            *(threshold, counted(len(beyond), "skill"), listed(beyond, 3)),
        )
    begin_stage("Tracing")
    return mastery_table(log, filtering.endings(log.sequences, parameters), seen, threshold)[0]


def mastery_table(log: Log, endings: filtering.Endings, seen: Flags, threshold: float) -> tuple[pl.DataFrame, Integers]:
    """The table, by student and then skill, and the sequence that each of its rows is about."""
    sequences = log.sequences
    students = log.students.codes[sequences.rows[sequences.starts[:-1]]]
    order = sort_by_code(students, len(log.students.names))[0]
    skills = sequences.skills[order]
    return pl.DataFrame({
        "student": log.students.names.gather(students[order]),
        "skill": log.skills.names.gather(skills),
        "answers": endings.answers[order].astype(np.int64),
        "known": endings.known[order],
        "mastered": endings.mastered(threshold)[order],
        "seen": seen[skills],
    }), order  # fmt: skip
