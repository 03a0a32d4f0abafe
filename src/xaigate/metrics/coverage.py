"""The refined-LIME paper's segment coverage: how much of the lesion, and of the organ, the best segments cover.

Larger segments cover more of anything, so chance is their share of the image, and lift is coverage over chance.
"""

import numpy as np

from xaigate.explainers.base import Explanation
from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.score import NOT_ANNOTATED, NOTHING_FOR, Score

TOPS, PAPERS_TOP = (1, 3, 5), 3
CHANCE = "the segments' share of the image"


@metric(
    *(Scale(f"lesion_coverage_top{count}", "higher", CHANCE, (0, 1)) for count in TOPS),
    *(Scale(f"lesion_coverage_lift_top{count}", "higher", "1", (0, np.inf)) for count in TOPS),
    *(Scale(f"organ_coverage_top{count}", "neither", CHANCE, (0, 1)) for count in TOPS),
)
def coverage(evidence: Evidence) -> list[Score]:
    if evidence.explanation.weights is None:
        return []
    scores = []
    for count in TOPS:
        top, lift = best_segments(evidence.explanation, count), f"lesion_coverage_lift_top{count}"
        lesion = _covered(f"lesion_coverage_top{count}", top, evidence.lesion)
        reason = lesion.reason or ("" if top.any() else NOTHING_FOR)
        scores += [
            lesion,
            Score(lift, reason=reason) if reason else Score(lift, lesion.value / lesion.chance, 1.0),
            _covered(f"organ_coverage_top{count}", top, evidence.organ),
        ]
    return scores


def best_segments(explanation: Explanation, count: int) -> np.ndarray:
    """bool H×W. Only segments that speak for the class count, as in lime's `get_image_and_mask`."""
    segments, weights = explanation.segments, explanation.weights
    assert segments is not None and weights is not None
    return np.isin(segments, np.argsort(-weights, kind="stable")[: min(count, np.count_nonzero(weights > 0))])


def _covered(name: str, top: np.ndarray, mask: np.ndarray | None) -> Score:
    if mask is None or not mask.any():
        return Score(name, reason=NOT_ANNOTATED)
    return Score(name, float(top[mask].mean()), float(top.mean()))
