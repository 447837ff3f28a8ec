"""A tracer's states into the batch filter, and out of it."""

from collections import defaultdict

import numpy as np

from knowtrace.core.errors import KnowtraceError
from knowtrace.logs.log import Log
from knowtrace.model.classes import last_values
from knowtrace.model.filtering import Carried, Wanted, fresh_states, trace
from knowtrace.model.model import Model
from knowtrace.model.stepping import WEIGHTS, State
from knowtrace.model.tracer import Tracer, check_same_model


def carried_from(tracer: Tracer, model: Model, log: Log) -> Carried:
    if not isinstance(tracer, Tracer):
        raise KnowtraceError("state must be a Tracer, for example from Tracer.restore or Tracer.from_log.")
    check_same_model(tracer.model.fingerprint, model, "The state")
    states, skills = fresh_states(model.population, log), log.skills.names.to_list()
    students = [tracer.state_of(student) for student in log.students.names]
    earlier: dict[str, dict[int, str]] = defaultdict(dict)
    for code, state in enumerate(students):
        if WEIGHTS in state:
            states.weights[code] = state[WEIGHTS]
    pairs = zip(log.sequence_students.tolist(), log.sequences.skills.tolist(), strict=True)
    for sequence, (student, skill) in enumerate(pairs):
        if standing := students[student].get(skills[skill]):
            states.fresh[sequence], states.beliefs[sequence] = False, standing[1] if model.effects else standing[:3]
            for column, value in standing[2].items() if model.effects else ():
                if value is not None:
                    earlier[column][sequence] = value
    return Carried(states, earlier)


def states_after(model: Model, log: Log) -> dict[str, State]:
    states = fresh_states(model.population, log)
    known, rights, answers = (array.tolist() for array in trace(model, log, Wanted.ENDINGS, Carried(states, {})).last)
    if model.effects:
        columns = {column: last_values(log, column).to_list() for column in model.effects.remembered}
        second = states.beliefs.tolist()
        third = [{column: values[i] for column, values in columns.items()} for i in range(len(known))]
    else:
        second, third = states.beliefs[:, 1].tolist(), states.beliefs[:, 2].astype(np.int64).tolist()
    students: list[State] = [{WEIGHTS: weights} if model.effects else {} for weights in states.weights.tolist()]
    skills, standings = log.skills.names.to_list(), zip(known, second, third, rights, answers, strict=True)
    for student, skill, standing in zip(
        log.sequence_students.tolist(), log.sequences.skills.tolist(), standings, strict=True
    ):
        students[student][skills[skill]] = standing
    return dict(zip(log.students.names, students, strict=True))
