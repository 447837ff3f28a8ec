"""P(known at an answer), given all of the student's answers to that skill, later ones included."""

import numpy as np

from knowtrace.core.belief import update
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NO_EVIDENCE, PRIOR, SLIP
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.compiler import kernel
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.threads import batches, in_threads


def smoothed(sequences: Sequences, parameters: Floats) -> Floats:
    """One value for each answer, in the order that the answers had before grouping."""
    result, skills = np.empty(len(sequences.rows)), sequences.skills

    def smooth_batch(part: range) -> None:
        starts = sequences.starts[part.start : part.stop + 1]
        posteriors = np.empty((np.diff(starts).max(), 2))
        _smooth(
            sequences.outcomes, sequences.rows, starts, skills[part.start : part.stop], parameters, posteriors, result
        )

    in_threads(smooth_batch, batches(sequences.starts))
    return result


@kernel
def _smooth(
    outcomes: Integers,
    rows: Integers,
    starts: Integers,
    skills: Integers,
    parameters: Floats,
    posteriors: Floats,
    result: Floats,
) -> None:
    for sequence in range(len(skills)):
        p, start = parameters[skills[sequence]], starts[sequence]
        learn, forget, length = p[LEARN], p[FORGET], starts[sequence + 1] - start
        known, unknown, parked = p[PRIOR], 1.0 - p[PRIOR], np.int64(0)
        for i in range(length):
            known, unknown, parked = update(known, unknown, parked, outcomes[start + i], 0.0, 0.0, p[GUESS], p[SLIP])
            posteriors[i, 0], posteriors[i, 1] = unknown, known
            known, unknown, parked = update(known, unknown, parked, np.int8(NO_EVIDENCE), learn, forget, 0.0, 0.0)

        # Going back uses only P(known now | the next state, answers so far), a ratio that parking leaves intact.
        known = result[rows[start + length - 1]] = posteriors[length - 1, 1]
        for i in range(length - 2, -1, -1):
            keeps, forgets = posteriors[i, 1] * (1.0 - forget), posteriors[i, 1] * forget
            if_known = keeps / (keeps + posteriors[i, 0] * learn) if keeps else 0.0
            if_unknown = forgets / (forgets + posteriors[i, 0] * (1.0 - learn)) if forgets else 0.0
            known = result[rows[start + i]] = known * if_known + (1.0 - known) * if_unknown
