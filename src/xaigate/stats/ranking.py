"""Scores of one class's probabilities against the rest, for many weightings of the images at once.

scikit-learn sorts the images again for every weighting, which is too slow for the jackknife. It is the tests' oracle.
"""

import numpy as np

from xaigate.stats.jackknife import divide

RANKING_SCORES = ("auc", "auc_above_80_sensitivity", "auc80", "average_precision", "calibration_error")
SENSITIVITY_FLOOR = 0.8
CALIBRATION_BINS = 10


def ranking_scores(truth: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """RANKING_SCORES×B, from N booleans, N probabilities and B×N weights. NaN where a score is undefined."""
    if not len(truth):
        return np.full((len(RANKING_SCORES), len(weights)), np.nan)
    order = np.argsort(-probability)
    truth, probability, weights = truth[order], probability[order], weights[:, order]
    # Tied images pass a threshold together, and only thresholds that admit a positive add any area.
    ends = np.flatnonzero(np.append(np.diff(probability) != 0, True)) + 1
    starts = np.append(0, ends[:-1])
    rising = np.add.reduceat(truth.astype(int), starts) > 0
    starts, ends = starts[rising], ends[rising]
    hits, alarms = (np.pad(np.cumsum(weights * side, axis=1), ((0, 0), (1, 0))) for side in (truth, ~truth))
    recall = divide(hits[:, starts], hits[:, -1:]), divide(hits[:, ends], hits[:, -1:])
    specificity = 1 - divide(alarms[:, starts], alarms[:, -1:]), 1 - divide(alarms[:, ends], alarms[:, -1:])
    precision = np.nan_to_num(divide(hits[:, ends], hits[:, ends] + alarms[:, ends]))
    floor = SENSITIVITY_FLOOR
    above_floor = _mean_specificity(recall, specificity, floor)
    areas = [
        _mean_specificity(recall, specificity, 0.0),
        above_floor,
        # The ISIC challenge's AUC80: all the area to the right of where the ROC curve reaches the floor.
        (1 - floor) * above_floor + floor * _specificity_at(recall, specificity, floor),
        ((recall[1] - recall[0]) * precision).sum(axis=1),
    ]
    return np.vstack([np.where(hits[:, -1] > 0, areas, np.nan), _calibration_error(truth, probability, weights)])


def _mean_specificity(recall: tuple[np.ndarray, ...], specificity: tuple[np.ndarray, ...], floor: float) -> np.ndarray:
    """The mean over recalls from `floor` to 1, given both ends of each rising piece of the ROC curve."""
    rise = np.maximum(recall[1], floor) - np.maximum(recall[0], floor)
    inside = np.nan_to_num(divide(rise, recall[1] - recall[0]))
    midway = specificity[1] + (specificity[0] - specificity[1]) * inside / 2
    return (rise * midway).sum(axis=1) / (1 - floor)


def _specificity_at(recall: tuple[np.ndarray, ...], specificity: tuple[np.ndarray, ...], level: float) -> np.ndarray:
    """Where the ROC curve first reaches a recall of `level`."""
    crossing = (recall[0] < level) & (level <= recall[1])
    along = divide(level - recall[0], recall[1] - recall[0])
    return np.where(crossing, specificity[0] + (specificity[1] - specificity[0]) * along, 0).sum(axis=1)


def _calibration_error(truth: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> np.ndarray:
    bins = np.digitize(probability, np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], right=True)
    gaps = weights @ (np.eye(CALIBRATION_BINS)[bins] * (truth - probability)[:, None])
    return divide(np.abs(gaps).sum(axis=1), weights.sum(axis=1))
