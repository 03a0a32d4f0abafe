"""From probabilities to an answer, and the thresholds for it, which are chosen on validation data."""

import numpy as np
from numpy.typing import ArrayLike

from xaigate.errors import require


def decide(probabilities: ArrayLike, threshold: float | None = None) -> np.ndarray:
    """The most probable class; or, for two classes and a threshold, class 1 where its probability reaches it."""
    table = np.asarray(probabilities, dtype=float)
    if threshold is None:
        return table.argmax(axis=-1)
    require(table.shape[-1] == 2, f"A threshold needs two classes, not {table.shape[-1]}.")
    return (table[..., 1] >= threshold).astype(np.int64)


def operating_threshold(labels: ArrayLike, probabilities: ArrayLike) -> float:
    """The threshold on class 1 with the largest sensitivity + specificity (Youden). Give it validation data.

    It lies midway between two observed probabilities, so perfectly separated classes are cut in the middle of their
    gap. Of equally good thresholds the nearest to 0.5 is taken, and 0.5 itself when none beats guessing.
    """
    truth, table = np.asarray(labels) == 1, np.asarray(probabilities, dtype=float)
    require(table.shape == (len(truth), 2), f"A threshold needs N×2 probabilities, not {table.shape}.")
    levels = np.unique(table[:, 1])
    cuts = (levels[:-1] + levels[1:]) / 2
    positives, negatives = np.sort(table[truth, 1]), np.sort(table[~truth, 1])
    # Youden's index times both class sizes: whole numbers, so ties are exact.
    gain = np.searchsorted(negatives, cuts) * len(positives) - np.searchsorted(positives, cuts) * len(negatives)
    if gain.max(initial=0) == 0:
        return 0.5
    best = cuts[gain == gain.max()]
    return float(best[np.abs(best - 0.5).argmin()])


def confidence(probabilities: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    """The probability of each image's predicted class."""
    return np.take_along_axis(np.asarray(probabilities, dtype=float), np.asarray(predicted)[..., None], -1)[..., 0]


def answered(probabilities: ArrayLike, predicted: ArrayLike, unknown_below: float | None) -> np.ndarray:
    """False where the answer is "unknown"."""
    return ~(confidence(probabilities, predicted) < (unknown_below or 0))


def confidence_floor(probabilities: ArrayLike, predicted: ArrayLike, share: float) -> float:
    """The highest confidence that at most `share` of these images lie below, midway between two of them."""
    levels, counts = np.unique(confidence(probabilities, predicted), return_counts=True)
    below = int((counts.cumsum()[:-1] / counts.sum() <= share).sum())
    return float(levels[below - 1 : below + 1].mean()) if below else float(levels[0] / 2)
