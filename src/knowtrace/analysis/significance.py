"""How sure a comparison is: paired t-tests, and intervals from resampling students."""

import functools
import math

import numpy as np

from knowtrace.analysis.metrics import METRICS, Scored
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.codes import look_up
from knowtrace.kernels.scoring import ANSWERS, MOST_GROUPS, RIGHTS, error_sums, pairs_won_by_group

RESAMPLES = 1000


def paired_t_test(differences: Floats) -> dict[str, float | int | None]:
    from scipy.special import stdtr

    pairs = len(differences)
    mean = float(differences.mean()) if pairs else None
    if mean is None or pairs < 2 or not differences.std():
        return {"pairs": pairs, "mean_difference": mean, "t": None, "p_value": None}
    t = mean / float(differences.std(ddof=1)) * math.sqrt(pairs)
    return {"pairs": pairs, "mean_difference": mean, "t": t, "p_value": float(2 * stdtr(pairs - 1, -abs(t)))}


@functools.lru_cache(2)
def _resamples(count: int, seed: int) -> Floats:
    """[resample, group]: how often it was drawn."""
    picks = (
        np.random.default_rng([seed, 2]).integers(count, size=(RESAMPLES, count))
        + count * np.arange(RESAMPLES)[:, None]
    )
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.float64)


class Resampling:
    """One set of resamples, for all fits alike, so that their differences are paired.

    Past about 1,000 students, random groups of them are resampled. Such groups are independent too, so the intervals
    mean the same, and their cost stops growing.
    """

    def __init__(self, students: Integers, seed: int) -> None:
        random = np.random.default_rng([seed, 1])
        present = np.bincount(students) > 0
        self._count = min(int(present.sum()), MOST_GROUPS)
        self._groups = look_up(students, 0, random.permutation(int(present.sum()))[present.cumsum() - 1] % self._count)
        self._weights = _resamples(self._count, seed)

    @np.errstate(invalid="ignore", divide="ignore")
    def scores(self, scored: Scored) -> dict[str, Floats]:
        """Each metric in each resample."""
        errors = error_sums(*scored, self._groups, self._count)[0]
        sums = np.hstack([errors, pairs_won_by_group(*scored, self._groups, self._count)]).T.copy()
        answers, rights, squared, called, loss, won_by_wrongs, won_by_rights = np.einsum(
            "kg,rg->kr", sums, self._weights
        )
        all_answers, all_rights, all_won = sums[[ANSWERS, RIGHTS, -1]].sum(axis=1)
        wrongs, all_wrongs = answers - rights, all_answers - all_rights
        # To first order (DeLong's), a resample's AUC needs only each answer's rank in the whole sample.
        auc = (
            won_by_rights / rights / all_wrongs
            + won_by_wrongs / wrongs / all_rights
            - all_won / all_rights / all_wrongs
        )
        return dict(
            zip(METRICS, (np.sqrt(squared / answers), called / answers, auc.clip(0, 1), loss / answers), strict=True)
        )


def interval(resampled: Floats) -> tuple[float | None, float | None]:
    """The central 95%."""
    usable = resampled[np.isfinite(resampled)]
    low, high = np.quantile(usable, [0.025, 0.975]).tolist() if len(usable) else (None, None)
    return low, high
