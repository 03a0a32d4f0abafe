"""95% intervals that cover both the choice of patients and the luck of training."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from xaigate.stats.jackknife import Jackknife, jackknife_mean, patient_variance

ALPHA = 0.05
NEGLIGIBLE = 1e-20  # a variance below this is rounding error

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A mean over `n` images with its 95% interval. The bounds are NaN when there is too little data for one."""

    mean: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Spread:
    """The two variances of a mean, each with the degrees of freedom that it was measured with."""

    patient_variance: float
    patient_freedom: float
    seed_variance: float
    seed_freedom: float

    @property
    def variance(self) -> float:
        return self.patient_variance + self.seed_variance

    def margin(self, alpha: float = ALPHA) -> float:
        """Half the width of the interval, by Cochran and Cox: each variance brings its own t quantile.

        Three seeds measure their variance poorly, and one pooled number of degrees of freedom hides that.
        """
        parts = (self.patient_variance, self.patient_freedom), (self.seed_variance, self.seed_freedom)
        weighted = sum(-variance * stdtrit(freedom, alpha / 2) for variance, freedom in parts if variance > 0)
        return float(weighted / np.sqrt(self.variance)) if self.variance > 0 else 0.0


def estimate_mean(
    values: ArrayLike, groups: ArrayLike, strata: ArrayLike | None = None, bounds: Bounds | None = None
) -> Estimate:
    """The mean of a per-image score, with an interval over patient groups and training seeds.

    `values` is N, or seeds×N, with NaN for missing. `groups` holds N patient ids. With N `strata` the result is the
    mean of their means, as in balanced accuracy. `bounds` is the score's range, and is (0, 1) for 0/1 values.
    """
    return estimate(jackknife_mean(values, groups, strata), bounds or implied_bounds(values))


def implied_bounds(values: ArrayLike) -> Bounds | None:
    scores = np.asarray(values, dtype=float)
    return (0.0, 1.0) if np.isin(scores[np.isfinite(scores)], (0, 1)).all() else None


def estimate(score: Jackknife, bounds: Bounds | None = None) -> Estimate:
    if not score.seeds or score.groups < 2:
        return Estimate(score.mean, np.nan, np.nan, score.images)
    freedom = min(score.groups, score.shifts.shape[1]) - 1
    spread = Spread(patient_variance(score.mean_shifts), freedom, score.seed_variance, score.seeds - 1)
    margin = spread.margin() if spread.variance > NEGLIGIBLE else 0.0
    if bounds is None:
        return Estimate(score.mean, score.mean - margin, score.mean + margin, score.images)
    floor, span = bounds[0], bounds[1] - bounds[0]
    if np.isinf(span):
        low, high = np.clip([score.mean - margin, score.mean + margin], *bounds)
    else:
        low, high = floor + span * _wilson((score.mean - floor) / span, margin / span, score.groups)
    return Estimate(score.mean, min(float(low), score.mean), max(float(high), score.mean), score.images)


def _wilson(share: float, margin: float, groups: float) -> np.ndarray:
    """Wilson's interval for as many independent trials as would give this margin.

    It leans away from 0 and 1, and tends to share ± margin elsewhere. Scores that do not vary, such as all correct,
    count as one trial for each group.
    """
    share = min(max(share, 0.0), 1.0)
    binomial = share * (1 - share)
    pull = margin**2 / binomial if margin > 0 and binomial > 0 else ndtri(ALPHA / 2) ** 2 / groups
    reach = np.sqrt(pull * binomial + pull**2 / 4)
    return np.clip((share + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1)
