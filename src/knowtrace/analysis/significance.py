"""How sure a comparison is: paired t-tests, and intervals from resampling students."""

import math

import numpy as np

from knowtrace.analysis.metrics import METRICS, Scored
from knowtrace.kernels.arrays import Floats, Integers
from knowtrace.kernels.ranking import pairs_won_by_each

RESAMPLES = 1000
_MOST_GROUPS = 1000


def paired_t_test(differences: Floats) -> dict[str, float | int | None]:
    from scipy.special import stdtr

    pairs = len(differences)
    mean = float(differences.mean()) if pairs else None
    if mean is None or pairs < 2 or not differences.std():
        return {"pairs": pairs, "mean_difference": mean, "t": None, "p_value": None}
    t = mean / float(differences.std(ddof=1)) * math.sqrt(pairs)
    return {"pairs": pairs, "mean_difference": mean, "t": t, "p_value": float(2 * stdtr(pairs - 1, -abs(t)))}


class Resampling:
    """One set of resamples, for all fits alike, so that their differences are paired.

    Past 1,000 students, random groups of them are resampled. Such groups are independent too, so the intervals
    mean the same, and their cost stops growing.
    """

    def __init__(self, students: Integers, seed: int) -> None:
        random = np.random.default_rng([seed, 1])
        present = np.bincount(students) > 0
        self._count = min(int(present.sum()), _MOST_GROUPS)
        self._groups = random.permutation(int(present.sum()))[present.cumsum() - 1][students] % self._count
        picks = (
            random.integers(self._count, size=(RESAMPLES, self._count)) + self._count * np.arange(RESAMPLES)[:, None]
        )
        self._weights = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.float64)

    @np.errstate(invalid="ignore", divide="ignore")
    def scores(self, scored: Scored) -> dict[str, Floats]:
        """Each metric in each resample."""
        won, right = pairs_won_by_each(*scored), scored.right
        each = (*scored.losses(), right, ~right, won * right, won * ~right)
        sums = np.array([np.bincount(self._groups, values, self._count) for values in each])
        squared, called, loss, rights, wrongs, won_by_rights, won_by_wrongs = np.einsum(
            "kg,rg->kr", sums, self._weights
        )
        answers, (all_rights, all_wrongs, all_won) = rights + wrongs, sums[3:6].sum(axis=1)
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
