"""From moments to a predictive state representation, and from that to parameters. Arrays run over skills."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knowtrace.core import status
from knowtrace.core.parameters import RIGHT as RIGHT_ANSWER
from knowtrace.core.parameters import WRONG as WRONG_ANSWER
from knowtrace.kernels import box
from knowtrace.kernels.arrays import Flags, Floats
from knowtrace.kernels.basis import column_in_basis
from knowtrace.kernels.climb import Problem
from knowtrace.kernels.grouping import Sequences
from knowtrace.kernels.moments import RIGHT, WRONG, Design, Moments, Windows, gather
from knowtrace.kernels.threads import in_threads
from knowtrace.kernels.tree import Forest

_FEWEST_POSITIONS = 5


class Representation(NamedTuple):
    operators: Floats
    """[skill, (BLANK, WRONG, RIGHT), 2, 2]"""
    direction: Floats
    """[skill, future feature]: the state's s is this combination of the expected future."""
    singular_values: Floats
    usable: Flags

    @property
    def transition(self) -> Floats:
        return self.operators[:, WRONG] + self.operators[:, RIGHT]

    @property
    def right(self) -> Floats:
        """Up to a change of basis, diag(guess, 1 - slip)."""
        return _inverse(self.transition) @ self.operators[:, RIGHT]


def all_moments(
    sequences: Sequences, forests: list[Forest], design: Design, keep: Callable[[range, Windows], None] | None = None
) -> Moments:
    """Every skill's moments. `keep` is shown each batch's windows before they are let go."""

    def of_batch(task: tuple[range, Forest]) -> tuple[int, Moments]:
        moments, windows = gather(sequences, task[1], design)
        if keep:
            keep(task[0], windows)
        return task[0].start, moments

    parts = dict(in_threads(of_batch, list(zip(sequences.batches, forests, strict=True))))
    return Moments(*map(np.concatenate, zip(*(parts[start] for start in sorted(parts)), strict=True)))


def represent(moments: Moments) -> Representation:
    """A_o = (U H_o)(U H)^+, where U is the constant and the leading singular vector of the centred H."""
    whole = moments.grams[:, -1]
    total = np.maximum(whole[:, :1, :1], 1e-300)
    centred = (whole[:, 1:, 1:] - whole[:, 1:, :1] * whole[:, :1, 1:] / total) / total
    variances, vectors = np.linalg.eigh(centred)
    leading = vectors[:, :, -1]
    leading = leading * np.where(leading.sum(axis=1, keepdims=True) < 0, -1, 1)
    u = np.zeros((len(whole), 1, 2, whole.shape[1]))
    u[:, 0, 0, 0], u[:, 0, 1, 1:] = 1.0, leading
    reduced = u @ moments.grams @ u.swapaxes(2, 3)
    return Representation(
        reduced[:, :-1] @ _inverse(reduced[:, -1])[:, None],
        u[:, 0, 1],
        np.sqrt(variances[:, ::-1].clip(0)),
        (moments.positions >= _FEWEST_POSITIONS) & (variances[:, -1] > 1e-12),
    )


def _inverse(m: Floats) -> Floats:
    """Of 2 x 2 matrices; a singular one gives NaN or infinity, where NumPy's would refuse them all."""
    a, b, c, d = m.reshape(-1, 4).T
    return np.asarray((np.array([d, -b, -c, a]) / (a * d - b * c)).T.reshape(m.shape))


def read_off(transition: Floats, right: Floats, unknown: Floats, known: Floats) -> tuple[Floats, ...]:
    """learn, forget, guess and slip, given the transformation points.

    Off-diagonal entries of the observation matrices are ignored, and each state's transitions scaled to sum to 1.
    """
    transition, right = transition.transpose(1, 2, 0), right.transpose(1, 2, 0)
    stays, learns = column_in_basis(transition, unknown, unknown, known)
    forgets, keeps = column_in_basis(transition, known, unknown, known)
    guess, success = (
        column_in_basis(right, unknown, unknown, known)[0],
        column_in_basis(right, known, unknown, known)[1],
    )
    return learns / (stays + learns), forgets / (forgets + keeps), guess, 1.0 - success


def inside_unit_interval(values: Floats, positions: Floats) -> Floats:
    """Clip [skill, parameter] to probabilities, short of a certainty that so few positions cannot support."""
    margin = (5.0 / (positions + 100.0))[:, None]
    return np.clip(values, margin, 1.0 - margin)


def settle(
    raw: Floats, usable: Flags, positions: Floats, sequences: Sequences, problem: Problem
) -> tuple[Floats, list[str]]:
    """Allowed parameters from `raw` estimates, with a crude stand-in where there is none, and each one's status."""
    clipped = inside_unit_interval(raw, positions)
    usable = usable & np.isfinite(raw).all(axis=1) & (clipped[:, 3] + clipped[:, 4] < 1.0)
    if not usable.all():
        rights, wrongs = sequences.count_by_skill(RIGHT_ANSWER), sequences.count_by_skill(WRONG_ANSWER)
        share = ((rights + 1) / (rights + wrongs + 2))[~usable]
        clipped[~usable, :3] = 0.5, 0.05, 0.0
        clipped[~usable, 3], clipped[~usable, 4] = 0.65 * share, 0.65 * (1.0 - share)
    parameters = box.project(problem.limits, problem.ceiling, clipped)[0]
    free = problem.limits[:, box.LOW] < problem.limits[:, box.HIGH]
    moved = ((np.abs(parameters - raw) > 1e-9) & free).any(axis=1)
    endings = np.where(usable, moved, 2).tolist()
    return parameters, [(status.ESTIMATED, status.PROJECTED, status.FALLBACK)[ending] for ending in endings]
