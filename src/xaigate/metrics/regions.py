"""The part of a map that the augmentation paper scores: its strongest regions, by sign."""

import numpy as np

from xaigate.explainers.base import Explanation

TOP_SEGMENTS = 5
TOP_SHARE = 1 / 7  # of a map without segments, when no area is given: about five of LIME's segments


def top_regions(explanation: Explanation, area: int | None = None) -> np.ndarray:
    """H×W of +1, −1 and 0: the five strongest segments or, for a map without segments, its `area` strongest pixels."""
    if explanation.segments is not None and explanation.weights is not None:
        return _strongest(explanation.weights, TOP_SEGMENTS)[explanation.segments]
    if area is None:
        area = round(TOP_SHARE * explanation.attribution.size)
    return _strongest(explanation.attribution.ravel(), area).reshape(explanation.attribution.shape)


def _strongest(values: np.ndarray, count: int) -> np.ndarray:
    chosen = np.argsort(-np.abs(values), kind="stable")[:count]
    signs = np.zeros(len(values))
    signs[chosen] = np.sign(values[chosen])
    return signs
