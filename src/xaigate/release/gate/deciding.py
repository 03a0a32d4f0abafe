"""From an interval to a status, and from an inconclusive status to more images."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from xaigate.release.gate.verdict import Check, Status
from xaigate.stats.intervals import ALPHA, Estimate, Spread
from xaigate.stats.jackknife import jackknife_mean

FEWEST_PATIENTS = 5
FOR_POWER = (
    2  # ((1.96 + 0.84) / 1.96)²: from an interval that just clears the limit to one that does four times in five
)
MOST_NEEDED = 10**6
SEVERITY = ("pass", "inconclusive", "fail")


def against(name: str, estimate: Estimate, limit: float, detail: str, *, below: bool = False) -> Check:
    """Passes when the whole interval lies above the limit (or `below` it), and fails when none of it does."""
    sign = -1 if below else 1
    worst, best = (estimate.high, estimate.low) if below else (estimate.low, estimate.high)
    status: Status = "inconclusive"
    if sign * worst > sign * limit:
        status = "pass"
    elif sign * best <= sign * limit:
        status = "fail"
    elif sign * estimate.mean < sign * limit:
        detail += " It leans towards failing."
    return measured(name, status, estimate, limit, detail)


def measured(
    name: str, status: Status, estimate: Estimate, limit: float, detail: str, clear_of: float | None = None
) -> Check:
    """`clear_of` is what the interval has to exclude, where that is not the limit."""
    value, low, high = (
        float(part) if math.isfinite(part) else None for part in (estimate.mean, estimate.low, estimate.high)
    )
    check = Check(name, status, value, limit, detail, low, high, int(estimate.n))
    if status != "inconclusive":
        return check
    if low is None:
        lack = f"Too few scores are defined: it takes {FEWEST_PATIENTS} patients, and half of the images."
        return replace(check, detail=f"{detail} {lack}")
    needed = _images_needed(estimate, limit if clear_of is None else clear_of)
    advice = f"About {needed} images would settle it." if needed else "It is too near the limit for images to settle."
    return replace(check, detail=f"{detail} {advice}", images_needed=needed)


def _images_needed(estimate: Estimate, limit: float) -> int | None:
    """An interval narrows with the square root of the number of images."""
    reach = estimate.mean - estimate.low if estimate.mean > limit else estimate.high - estimate.mean
    needed = FOR_POWER * estimate.n * (reach / (estimate.mean - limit)) ** 2 if estimate.mean != limit else math.inf
    return math.ceil(needed) if needed < MOST_NEEDED else None


def worst_of(checks: Iterable[Check], key: Callable[[float], float]) -> Check:
    """The check with the gravest status and, among those, the largest `key` of its value."""
    return max(checks, key=lambda c: (SEVERITY.index(c.status), math.inf if c.value is None else key(c.value)))


def mean_over_patients(
    values: np.ndarray, groups: np.ndarray, strata: np.ndarray | None = None, alpha: float = ALPHA
) -> Estimate:
    """With no interval when few patients, or under half of the images, have a value: the rest might all disagree."""
    score = jackknife_mean(values, groups, strata)
    enough = score.groups >= FEWEST_PATIENTS and 2 * score.images >= len(values)
    margin = Spread.of(score).test_margin(alpha) if enough else math.nan
    return Estimate(score.mean, score.mean - margin, score.mean + margin, score.images)


def planned_looks(first: int, available: int) -> list[int]:
    """The numbers of images at which a check may stop."""
    looks = [min(first, available)]
    while looks[-1] < available:
        looks.append(min(2 * looks[-1], available))
    return looks


def with_growing_evidence(
    look: Callable[[np.ndarray, float], Check], rows: np.ndarray, first: int, *, persist: bool
) -> Check:
    """Call `look(rows, alpha)` on more and more of `rows` until it is conclusive.

    Each look is another chance to be wrong, so the planned looks share the error rate of one (Bonferroni).
    """
    looks = planned_looks(first, len(rows))
    for count in looks:
        check = look(rows[:count], ALPHA / len(looks))
        if check.status != "inconclusive":
            break
        if not persist and count < len(rows):
            return replace(check, detail=f"{check.detail} No more were drawn, as another check has failed.")
    return check


def without_masks(name: str, masks: str) -> Check:
    detail = f"No validation image has {masks} mask. Add masks, or name {name} in gate.waive."
    return Check(name, "inconclusive", detail=detail)
