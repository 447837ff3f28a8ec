"""A model applied to a log: predictions for each answer, and mastery for each student."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from knowtrace.core.errors import KnowtraceError, counted, listed
from knowtrace.core.findings import is_unreachable
from knowtrace.core.parameters import NAMES, NO_EVIDENCE, Parameters
from knowtrace.kernels import filtering
from knowtrace.kernels.arrays import Flags, Floats, Integers
from knowtrace.kernels.grouping import sort_by_code
from knowtrace.kernels.smoothing import smoothed
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.logs.source import Added
from knowtrace.model.carrying import carried_from
from knowtrace.model.filtering import Wanted, parameters_for, trace

if TYPE_CHECKING:
    from knowtrace.model.model import Model
    from knowtrace.model.tracer import Tracer


def log_for(model: "Model", data: Any, options: Mapping[str, Any], items: bool = False) -> Log:
    """The data, read as the model's own was."""
    return as_log(data, options, model.read_options, items or bool(model.effects and "item" in model.effects.columns))


def matched_parameters(model: "Model", log: Log) -> tuple[Floats, Flags]:
    """As `parameters_for`, but a log that shares no skill with the model is refused."""
    return matched_skills(model, log.skills.names, log.source.name)


def matched_skills(model: "Model", skills: pl.Series, source: str) -> tuple[Floats, Flags]:
    parameters, seen = parameters_for(model, skills)
    if not seen.any():
        raise KnowtraceError(
            f"{source} has none of the model's skills: it has {listed(skills, 3)}, and the model "
            f"{listed(model.columns['skill'], 3)}. Check that it is the right file, and the right skill column."
        )
    return parameters, seen


def step_means(log: Log, values: Floats) -> Floats:
    if (leaders := log.leaders) is None:
        return values
    return np.bincount(leaders, values)[leaders] / np.bincount(leaders)[leaders]


def predictions(model: "Model", log: Log, state: "Tracer | None" = None, whole: bool = True) -> dict[str, Any]:
    """The columns that `predict` adds. The entries of one step share one prediction, their mean.

    Only a `whole` log is refused for having none of the model's skills.
    """
    skills_seen = (matched_parameters(model, log) if whole else parameters_for(model, log.skills.names))[1]
    traced = trace(model, log, carried=None if state is None else carried_from(state, model, log))
    seen = np.ones(len(log), np.bool_) if skills_seen.all() else skills_seen[log.skills.codes]
    return traced.each._asdict() | {
        "p_correct": step_means(log, traced.each.p_correct),
        "seen": seen if traced.seen is None else seen & traced.seen,
    }


def hindsights(model: "Model", log: Log) -> dict[str, Any]:
    model.require_plain("hindsight")
    return {"known_in_hindsight": smoothed(log.sequences, matched_parameters(model, log)[0])}


def predict(model: "Model", data: Any, options: Mapping[str, Any], state: "Tracer | None") -> Any:
    log = log_for(model, data, options)
    return _handed_back(data, log, predictions(model, log, state))


def hindsight(model: "Model", data: Any, options: Mapping[str, Any]) -> Any:
    log = log_for(model, data, options)
    return _handed_back(data, log, hindsights(model, log))


def abilities(model: "Model", levels: Sequence[float], data: Any, options: Mapping[str, Any]) -> pl.DataFrame:
    matched_parameters(model, log := log_for(model, data, options))
    states, timeline = trace(model, log).states, log.timeline
    assert states is not None
    mean = (states.weights * levels).sum(axis=1)
    answered = (timeline.step_sizes > 0) & (timeline.outcomes != NO_EVIDENCE)
    return pl.DataFrame({
        "student": log.students.names,
        "answers": np.add.reduceat(answered, timeline.starts[:-1], dtype=np.int64),
        "ability": mean,
        "sd": np.sqrt((states.weights * np.subtract.outer(mean, levels) ** 2).sum(axis=1)),
    })  # fmt: skip


def _handed_back(data: Any, log: Log, arrays: dict[str, Any]) -> Any:
    if data is log:
        return log.answers.hstack(Added(arrays).series())
    return log.source.with_columns(log.for_source(arrays), log.id_columns)


def mastery(model: "Model", data: Any, threshold: float, options: Mapping[str, Any]) -> pl.DataFrame:
    log = log_for(model, data, options)
    parameters, seen = matched_parameters(model, log)
    forgetful = np.flatnonzero(parameters[:, NAMES.index("forget")])
    if beyond := [log.skills.names[int(k)] for k in forgetful if is_unreachable(Parameters(*parameters[k]), threshold)]:
        logging.getLogger("knowtrace").warning(
            "With forgetting, right answers never reach the threshold of %g in %s (%s), so nobody stays at mastery "
            "there. Lower the threshold, or fit without forgetting.",
            *(threshold, counted(len(beyond), "skill"), listed(beyond, 3)),
        )
    return mastery_table(log, trace(model, log, Wanted.ENDINGS).last, seen, threshold)[0]


def mastery_table(log: Log, endings: filtering.Endings, seen: Flags, threshold: float) -> tuple[pl.DataFrame, Integers]:
    """The table, by student and then skill, and the sequence that each of its rows is about."""
    sequences = log.sequences
    students = log.sequence_students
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
