"""Does the map fall on the lesion, or on the organ? Higher is better; chance is the same map placed at random."""

from typing import Literal

import numpy as np

from xaigate.errors import require
from xaigate.explainers.base import Explanation
from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.regions import top_regions
from xaigate.metrics.score import BLANK, NOT_ANNOTATED, NOT_EVIDENCE, NOTHING_FOR, Score

MEASURES = {
    "lift": ("1", (0, np.inf)),
    "iou": ("the mean over every shift of the regions", (0, 1)),
    "pointing": ("the mask's share of the image", (0, 1)),
    "mass": ("the mask's share of the image", (0, 1)),
}


@metric(*(Scale(f"{kind}_{name}", "higher", *rest) for kind in ("lesion", "organ") for name, rest in MEASURES.items()))
def localisation(evidence: Evidence) -> list[Score]:
    if not evidence.weighs_evidence:
        return [Score(scale.name, reason=NOT_EVIDENCE) for scale in localisation.scales]
    return [
        *localisation_scores(evidence.explanation, evidence.lesion, "lesion", evidence.area),
        *localisation_scores(evidence.explanation, evidence.organ, "organ", evidence.area),
    ]


def localisation_scores(
    explanation: Explanation,
    mask: np.ndarray | None,
    kind: Literal["lesion", "organ"] = "lesion",
    area: int | None = None,
) -> list[Score]:
    """`mask` is bool H×W; `area` is as in `top_regions`. Each name starts with `kind`.

    _lift: the mask's share of the positive top regions, over its share of the image.
    _iou: intersection over union of the mask and the positive top regions.
    _pointing: the share of the map's peak (a pixel, or a whole segment) that lies inside the mask.
    _mass: the share of all positive attribution that lies inside the mask.
    """
    lift, iou, pointing, mass = names = [f"{kind}_{measure}" for measure in MEASURES]
    attribution = explanation.attribution
    if mask is None or not mask.any():
        return [Score(name, reason=NOT_ANNOTATED) for name in names]
    require(mask.shape == attribution.shape, f"The {kind} mask is {mask.shape}, but the map is {attribution.shape}.")
    if not attribution.max() > 0:
        return [Score(name, reason=NOTHING_FOR if attribution.any() else BLANK) for name in names]
    mask, positive = mask.astype(bool), attribution.clip(min=0)
    share = float(mask.mean())
    of_whole_map = [
        Score(pointing, float(mask[attribution == attribution.max()].mean()), share),
        Score(mass, float(positive[mask].sum() / positive.sum()), share),
    ]
    top = top_regions(explanation, area) > 0
    if not top.any():
        return [Score(lift, reason=NOTHING_FOR), Score(iou, reason=NOTHING_FOR), *of_whole_map]
    return [
        Score(lift, float(mask[top].mean()) / share, 1.0),
        Score(iou, float((top & mask).sum() / (top | mask).sum()), _iou_by_chance(top, mask)),
        *of_whole_map,
    ]


def _iou_by_chance(top: np.ndarray, mask: np.ndarray) -> float:
    """The mean over every cyclic shift. IoU is convex in the intersection, so the mean intersection would flatter."""
    intersections = np.fft.irfft2(np.fft.rfft2(mask) * np.fft.rfft2(top).conj(), mask.shape).round()
    return float(np.mean(intersections / (top.sum() + mask.sum() - intersections)))
