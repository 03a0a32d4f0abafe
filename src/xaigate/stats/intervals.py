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
    """The variance of a mean as seen across patients and across seeds. Both views include `luck`."""

    patients: float
    patient_freedom: float
    seeds: float
    seed_freedom: float
    luck: float

    @classmethod
    def of(cls, score: Jackknife, minus: Jackknife | None = None) -> "Spread":
        """The spread of a score, or of its difference from one on the same images by separately trained models."""
        scores = [score] if minus is None else [score, minus]
        shifts = score.mean_shifts if minus is None else score.mean_shifts - minus.mean_shifts
        patients, seeds = patient_variance(shifts), sum(each.between_seeds for each in scores)
        satterthwaite = sum(each.between_seeds**2 / max(each.seeds - 1, 1) for each in scores)
        return cls(
            patients=patients if patients > NEGLIGIBLE else 0.0,
            patient_freedom=min(len(shifts), *(each.groups for each in scores)) - 1,
            seeds=seeds if seeds > NEGLIGIBLE else 0.0,
            seed_freedom=seeds**2 / satterthwaite if seeds > NEGLIGIBLE else 0.0,
            luck=sum(each.luck for each in scores),
        )

    @property
    def training(self) -> float:
        """The variance between seeds that no number of images would remove."""
        return max(self.seeds - self.luck, 0.0)

    @property
    def variance(self) -> float:
        return self.patients + self.training

    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self._cochran_cox(self.patients, self.training, ALPHA)

    def test_margin(self, alpha: float) -> float:
        """How large a difference must be to count at level `alpha`.

        Corrected tests reach far into the tails, where `margin`'s division would trust a few seeds that happen to
        agree. So luck is charged to the seeds, with their few degrees of freedom.
        """
        by_seeds = self._cochran_cox(max(self.patients - self.luck, 0.0), self.seeds, alpha)
        return max(by_seeds, self._cochran_cox(self.patients, 0.0, alpha))

    def with_more_images(self, growth: float) -> "Spread":
        seeds = self.training + (self.seeds - self.training) / growth
        freedom = (self.patient_freedom + 1) * growth - 1
        return Spread(self.patients / growth, freedom, seeds, self.seed_freedom, self.luck / growth)

    def _cochran_cox(self, patients: float, seeds: float, alpha: float) -> float:
        # Each variance brings its own t quantile: one pooled number of degrees of freedom would hide how poorly three
        # seeds measure theirs.
        parts = (patients, self.patient_freedom), (seeds, self.seed_freedom)
        weighted = sum(-variance * stdtrit(freedom, alpha / 2) for variance, freedom in parts if variance > 0)
        return float(weighted / np.sqrt(patients + seeds)) if weighted else 0.0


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
    margin = Spread.of(score).margin()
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
