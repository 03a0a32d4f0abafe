"""A score with what is needed to say how far it would move with other patients and other training seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from xaigate.errors import require


@dataclass(frozen=True)
class Jackknife:
    """A score for each seed, and how it changes when each patient group (or block of groups) is left out."""

    values: np.ndarray  # seeds; NaN where a seed's score is undefined
    shifts: np.ndarray  # seeds×groups; 0 where leaving the group out makes the score undefined
    groups: float  # how many groups the score rests on, such as those of one class for its recall
    images: int

    @property
    def seeds(self) -> int:
        return int(np.isfinite(self.values).sum())

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.values)) if self.seeds else np.nan

    @property
    def mean_shifts(self) -> np.ndarray:
        """The shifts of the mean over seeds."""
        return self.shifts[np.isfinite(self.values)].sum(axis=0) / max(self.seeds, 1)

    @property
    def between_seeds(self) -> float:
        """The variance of the mean, judging by how the seeds' scores differ."""
        return float(np.nanvar(self.values, ddof=1)) / self.seeds if self.seeds > 1 else 0.0

    @property
    def luck(self) -> float:
        """The part of `between_seeds` that is each seed's luck with these particular images.

        The patient variance holds it too, so it must count only once, as in a two-way random-effects model.
        """
        if self.seeds < 2:
            return 0.0
        departures = self.shifts[np.isfinite(self.values)] - self.mean_shifts
        return sum(map(patient_variance, departures)) / (self.seeds * (self.seeds - 1))


def patient_variance(shifts: np.ndarray) -> float:
    return float((len(shifts) - 1) * shifts.var()) if len(shifts) > 1 else 0.0


def number_groups(groups: ArrayLike) -> np.ndarray:
    """Group ids of any kind as 0, 1, 2, …"""
    return np.unique(np.asarray(groups), return_inverse=True)[1]


def divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The ratio, or NaN where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def jackknife_ratio(numerator: np.ndarray, denominator: np.ndarray, groups: np.ndarray) -> Jackknife:
    """Σ numerator / Σ denominator for each seed. Both are seeds×N, and `groups` comes from `number_groups`."""
    above, below = (np.array([np.bincount(groups, row) for row in part]) for part in (numerator, denominator))
    total_above, total_below = above.sum(axis=1, keepdims=True), below.sum(axis=1, keepdims=True)
    values = divide(total_above, total_below)
    shifts = np.nan_to_num(divide(total_above - above, total_below - below) - values)
    return Jackknife(values[:, 0], shifts, int(below.any(axis=0).sum()), int(denominator.any(axis=0).sum()))


def average(parts: Sequence[Jackknife], images: int) -> Jackknife:
    """The unweighted mean of several scores, such as one for each class, leaving out those that are undefined."""
    values = np.array([part.values for part in parts])
    defined = np.isfinite(values).sum(axis=0)
    shifts = np.sum([part.shifts for part in parts], axis=0) / np.maximum(defined, 1)[:, None]
    # The smallest class limits what is known, hence the harmonic mean.
    supports = np.array([part.groups for part in parts if part.seeds])
    groups = len(supports) ** 2 / (1 / supports).sum() if len(supports) else 0.0
    return Jackknife(divide(np.nansum(values, axis=0), defined), shifts, min(groups, images), images)


def jackknife_mean(values: ArrayLike, groups: ArrayLike, strata: ArrayLike | None = None) -> Jackknife:
    """The mean of N or seeds×N values, NaN being missing. With `strata`, the mean of the strata's means."""
    table, codes = np.atleast_2d(np.asarray(values, dtype=float)), number_groups(groups)
    require(table.shape[1:] == codes.shape, f"Got values of shape {table.shape} for {len(codes)} group ids.")
    present = np.isfinite(table)
    if not present.any():
        return Jackknife(np.full(len(table), np.nan), np.zeros((len(table), 0)), 0, 0)
    layers = np.zeros(len(codes)) if strata is None else np.asarray(strata)
    members = (present & (layers == layer) for layer in np.unique(layers))
    parts = [jackknife_ratio(np.where(member, table, 0), member, codes) for member in members]
    return average(parts, int(present.any(axis=0).sum()))
