"""Which arms of a study really differ: paired differences, Holm's correction, and the rule for naming a winner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from xaigate.errors import require
from xaigate.stats.intervals import ALPHA, Bounds, Estimate, Spread, implied_bounds
from xaigate.stats.jackknife import jackknife_mean

MIN_SEEDS = 2  # one seed cannot tell a better recipe from a lucky run
POWER = 0.8
SMALLEST_P = 1e-12
MOST_IMAGES = 10**7


@dataclass(frozen=True)
class Difference:
    """One arm minus another on the images that both scored. `seeds` is the smaller of their numbers of seeds."""

    estimate: Estimate
    p: float
    seeds: int
    spread: Spread | None = None
    p_holm: float = np.nan

    @property
    def clear(self) -> bool:
        """Whether it holds across seeds after Holm's correction."""
        return self.seeds >= MIN_SEEDS and self.p_holm < ALPHA


@dataclass(frozen=True)
class Comparison:
    """How the arms stand on one score, where higher is better."""

    differences: dict[str, Difference]  # from the baseline, for every other arm
    leader: str  # the highest mean
    rival: str | None  # the arm that is hardest to tell from the leader
    lead: Difference | None  # the leader minus the rival
    winner: str | None  # the leader, if it is separated from every other arm
    images_needed: int | None  # to settle a lead of this size; None when more images alone would not


def compare_arms(
    values: Mapping[str, ArrayLike],
    groups: ArrayLike,
    strata: ArrayLike | None = None,
    bounds: Bounds | None = None,
    baseline: str | None = None,
) -> Comparison:
    """Compare arms by a per-image score. Each has N or seeds×N values on the same images, as for `estimate_mean`.

    The baseline is the first arm unless named. Arms without any value are left out.
    """
    baseline = next(iter(values), None) if baseline is None else baseline
    means = {arm: jackknife_mean(table, groups, strata).mean for arm, table in values.items()}
    arms = [arm for arm, mean in means.items() if np.isfinite(mean)]
    require(arms, "No arm has a score to compare.")

    def subtract(arm: str, other: str) -> Difference:
        return paired_difference(values[arm], values[other], groups, strata, bounds)

    others = [arm for arm in arms if arm != baseline]
    differences = corrected({arm: subtract(arm, baseline) for arm in others}) if baseline in arms else {}
    leader = max(arms, key=means.__getitem__)
    leads = {arm: subtract(leader, arm) for arm in arms if arm != leader}
    if not leads:
        return Comparison(differences, leader, None, None, None, None)
    # A winner must pass the two-sided test against every other arm. Unlike "beats the baseline", that claim gets
    # harder with more arms, so it needs no correction.
    beaten = {arm: d.seeds >= MIN_SEEDS and d.p < ALPHA and d.estimate.mean > 0 for arm, d in leads.items()}
    rival = min(leads, key=lambda arm: (beaten[arm], -np.nan_to_num(leads[arm].p, nan=1.0), -means[arm]))
    if beaten[rival]:
        return Comparison(differences, leader, rival, leads[rival], leader, None)
    return Comparison(differences, leader, rival, leads[rival], None, images_needed(leads[rival]))


def paired_difference(
    values: ArrayLike,
    others: ArrayLike,
    groups: ArrayLike,
    strata: ArrayLike | None = None,
    bounds: Bounds | None = None,
) -> Difference:
    """`values` minus `others`. Images are paired; seeds are not, since a seed means little across recipes."""
    tables = [np.atleast_2d(np.asarray(table, dtype=float)) for table in (values, others)]
    shared = np.isfinite(tables[0]).any(axis=0) & np.isfinite(tables[1]).any(axis=0)
    first, second = (jackknife_mean(np.where(shared, table, np.nan), groups, strata) for table in tables)
    mean, seeds, support = first.mean - second.mean, min(first.seeds, second.seeds), min(first.groups, second.groups)
    if support < 2:
        return Difference(Estimate(mean, np.nan, np.nan, first.images), np.nan, seeds)
    spread = Spread.of(first, minus=second)
    bounds = bounds or implied_bounds(np.vstack(tables))
    span = bounds[1] - bounds[0] if bounds else np.inf

    def unseen(alpha: float) -> float:
        # Arms that differ by the same amount on every image seen may yet differ otherwise on one that was not.
        square = ndtri(alpha / 2) ** 2
        return span * square / (support + square) if np.isfinite(span) else 0.0

    margin, test_margin = (spread.margin(), spread.test_margin) if spread.variance > 0 else (unseen(ALPHA), unseen)
    low, high = np.clip([mean - margin, mean + margin], -span, span).tolist()
    # A handful of patients who happen to agree prove no more than as many coins that land the same way up.
    p = max(_level_at(abs(mean), test_margin), 2.0 ** (1 - support))
    return Difference(Estimate(mean, low, high, first.images), p, seeds, spread)


def _level_at(size: float, margin: Callable[[float], float]) -> float:
    """The p-value: the level at which the margin equals the difference's size."""
    from scipy.optimize import brentq  # slow to import

    if size <= margin(1 - SMALLEST_P):
        return 1.0
    if size >= margin(SMALLEST_P):
        return SMALLEST_P
    return float(np.exp(brentq(lambda log: margin(np.exp(log)) - size, np.log(SMALLEST_P), np.log1p(-SMALLEST_P))))


def corrected(differences: Mapping[str, Difference]) -> dict[str, Difference]:
    """The same differences with `p_holm` filled in, as one family of tests."""
    adjusted = holm([difference.p for difference in differences.values()]).tolist()
    return {arm: replace(found, p_holm=p) for (arm, found), p in zip(differences.items(), adjusted, strict=True)}


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's step-down adjustment. NaN stays NaN and does not count as a test."""
    raw = np.asarray(p_values, dtype=float)
    order = np.argsort(raw)[: np.isfinite(raw).sum()]
    adjusted = np.full(len(raw), np.nan)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def images_needed(difference: Difference) -> int | None:
    """Roughly how many images would show a true difference of this size four times in five, with the same seeds."""
    spread, images = difference.spread, difference.estimate.n
    if spread is None or spread.variance == 0:
        return None
    fewest = images * max(np.log2(2 / ALPHA) / (spread.patient_freedom + 1), 1)
    for count in np.geomspace(fewest, MOST_IMAGES, 400):
        grown = spread.with_more_images(count / images)
        if grown.test_margin(ALPHA) + ndtri(POWER) * np.sqrt(grown.variance) <= abs(difference.estimate.mean):
            return int(np.ceil(count))
    return None


def mann_whitney(scores: ArrayLike, others: ArrayLike) -> tuple[float, float]:
    """U and its two-sided p-value for two arms' scores by fold.

    A description only: folds share most of their training images, so they are not the independent samples it assumes.
    """
    from scipy.stats import mannwhitneyu  # slow to import

    first, second = (column[np.isfinite(column)] for column in (np.asarray(scores, float), np.asarray(others, float)))
    if min(len(first), len(second)) < 2:
        return np.nan, np.nan
    result = mannwhitneyu(first, second)
    return float(result.statistic), float(result.pvalue)
