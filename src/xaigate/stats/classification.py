"""Classification scores, overall and for each class, with intervals over patient groups and training seeds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from xaigate.errors import require
from xaigate.stats.decisions import decide
from xaigate.stats.intervals import Estimate, estimate
from xaigate.stats.jackknife import Jackknife, average, jackknife_ratio, number_groups
from xaigate.stats.ranking import RANKING_SCORES, SENSITIVITY_FLOOR, ranking_scores

DECISION_SCORES = ("f1", "precision", "recall", "specificity", "npv", "one_vs_rest_accuracy")
SCORES = ("accuracy", "balanced_accuracy", *DECISION_SCORES, *RANKING_SCORES)
ANSWER_SCORES = ("coverage", "answered_accuracy", "answered_balanced_accuracy")
BLOCKS = 50  # a ranking score costs a pass over all images for each part left out, so groups go in blocks


def confusion(labels: ArrayLike, predicted: ArrayLike, n_classes: int) -> np.ndarray:
    """Counts with the true class in rows and the predicted class in columns."""
    cells = np.ravel_multi_index((np.asarray(labels, int), np.asarray(predicted, int)), (n_classes, n_classes))
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def classification_scores(
    labels: ArrayLike, probabilities: ArrayLike, classes: Sequence[str], threshold: float | None = None
) -> dict[str, float]:
    """Each of SCORES overall and as `<score>/<class>`, from N labels and N×K probabilities. NaN where undefined.

    Overall scores other than accuracy are means over the classes for which they are defined. A class's accuracy is
    the share of its images that are right, which is its recall; its one-vs-rest accuracy is over all images.
    """
    one_group = np.zeros(np.shape(labels), dtype=int)
    scores = jackknife_scores(labels, probabilities, classes, one_group, decide(probabilities, threshold))
    return {name: score.mean for name, score in scores.items()}


def chance_scores(labels: ArrayLike, classes: Sequence[str]) -> dict[str, float]:
    """What guessing each class as often as it occurs would score; for accuracy, always naming the commonest."""
    shares = np.bincount(np.asarray(labels, int), minlength=len(classes)) / np.size(labels)
    present = shares > 0
    by_class = {
        **dict.fromkeys(("accuracy", "f1", "precision", "recall", "average_precision"), shares),
        **dict.fromkeys(("specificity", "npv"), 1 - shares),
        **dict.fromkeys(("balanced_accuracy", "auc"), np.full(len(classes), 0.5)),
        "auc_above_80_sensitivity": np.full(len(classes), (1 - SENSITIVITY_FLOOR) / 2),
        "auc80": np.full(len(classes), (1 - SENSITIVITY_FLOOR**2) / 2),
        "one_vs_rest_accuracy": shares**2 + (1 - shares) ** 2,
    }
    chance = {name: float(values[present].mean()) for name, values in by_class.items()}
    chance |= {"accuracy": float(shares.max()), "balanced_accuracy": chance["recall"]}
    return chance | {
        f"{name}/{classes[k]}": float(by_class[name][k]) for name in by_class for k in np.flatnonzero(present).tolist()
    }


def classification_estimates(
    labels: ArrayLike,
    probabilities: ArrayLike,
    classes: Sequence[str],
    groups: ArrayLike,
    predicted: ArrayLike | None = None,
) -> dict[str, Estimate]:
    """`classification_scores` with 95% intervals.

    `probabilities` is N×K or seeds×N×K, NaN where a seed did not score an image. `predicted` (N or seeds×N) gives the
    decisions of models that have their own thresholds.
    """
    scores = jackknife_scores(labels, probabilities, classes, groups, predicted)
    return {name: estimate(score, (0.0, 1.0)) for name, score in scores.items()}


def answer_estimates(
    labels: ArrayLike, predicted: ArrayLike, answered: ArrayLike, groups: ArrayLike
) -> dict[str, Estimate]:
    """ANSWER_SCORES of a model that may say "unknown": the share of images that it answers, and its accuracy on them.

    `predicted` and `answered` are N or seeds×N, NaN where a seed did not score an image.
    """
    truth, codes, decided = np.asarray(labels), number_groups(groups), np.atleast_2d(np.asarray(predicted, float))
    sure = np.atleast_2d(answered) == 1
    right = sure & (decided == truth)
    accuracy = jackknife_ratio(right, sure, codes)
    recalls = [jackknife_ratio(right & (truth == k), sure & (truth == k), codes) for k in np.unique(truth)]
    scores = jackknife_ratio(sure, np.isfinite(decided), codes), accuracy, average(recalls, accuracy.images)
    return {name: estimate(score, (0.0, 1.0)) for name, score in zip(ANSWER_SCORES, scores, strict=True)}


def subgroup_estimates(
    labels: ArrayLike,
    probabilities: ArrayLike,
    classes: Sequence[str],
    groups: ArrayLike,
    subgroups: ArrayLike,
    predicted: ArrayLike | None = None,
) -> dict[str, dict[str, Estimate]]:
    """`classification_estimates` within each value of `subgroups`, which holds N names."""
    names, table = np.asarray(subgroups).astype(str), np.asarray(probabilities)
    decided = decide(table) if predicted is None else np.asarray(predicted)
    members = {str(name): names == name for name in np.unique(names)}
    return {
        name: classification_estimates(
            np.asarray(labels)[rows], table[..., rows, :], classes, np.asarray(groups)[rows], decided[..., rows]
        )
        for name, rows in members.items()
    }


def jackknife_scores(
    labels: ArrayLike,
    probabilities: ArrayLike,
    classes: Sequence[str],
    groups: ArrayLike,
    predicted: ArrayLike | None = None,
) -> dict[str, Jackknife]:
    truth, codes, table = np.asarray(labels), number_groups(groups), np.asarray(probabilities, dtype=float)
    require(len(truth), "There are no images to score.")
    require(
        table.shape[-2:] == (len(truth), len(classes)),
        f"Got probabilities of shape {table.shape} for {len(truth)} images and {len(classes)} classes.",
    )
    require(np.isin(truth, range(len(classes))).all(), f"Labels must lie between 0 and {len(classes) - 1}.")
    table = table.reshape(-1, *table.shape[-2:])
    decided = decide(table) if predicted is None else np.atleast_2d(np.asarray(predicted))
    scored = np.isfinite(table).all(axis=2)
    by_class = [
        _decision_scores(scored & (truth == k), scored & (truth != k), decided == k, codes)
        | _probability_scores(truth == k, np.where(scored, table[..., k], np.nan), codes)
        for k in range(len(classes))
    ]
    accuracy = jackknife_ratio(scored & (decided == truth), scored, codes)
    overall = {name: average([scores[name] for scores in by_class], accuracy.images) for name in SCORES}
    overall |= {"accuracy": accuracy, "balanced_accuracy": overall["recall"]}
    return overall | {f"{name}/{label}": by_class[k][name] for name in SCORES for k, label in enumerate(classes)}


def _decision_scores(
    positive: np.ndarray, negative: np.ndarray, called: np.ndarray, groups: np.ndarray
) -> dict[str, Jackknife]:
    hit, miss, alarm, cleared = positive & called, positive & ~called, negative & called, negative & ~called
    recall, specificity = jackknife_ratio(hit, positive, groups), jackknife_ratio(cleared, negative, groups)
    balanced = average([recall, specificity], recall.images + specificity.images)
    # Half of a balanced accuracy is not one: it is undefined where either side is.
    balanced.values[np.isnan(recall.values + specificity.values)] = np.nan
    return {
        "accuracy": recall,
        "balanced_accuracy": balanced,
        "f1": jackknife_ratio(2 * hit, 2 * hit + miss + alarm, groups),
        "precision": jackknife_ratio(hit, hit | alarm, groups),
        "recall": recall,
        "specificity": specificity,
        "npv": jackknife_ratio(cleared, cleared | miss, groups),
        "one_vs_rest_accuracy": jackknife_ratio(hit | cleared, positive | negative, groups),
    }


def _probability_scores(truth: np.ndarray, probabilities: np.ndarray, groups: np.ndarray) -> dict[str, Jackknife]:
    blocks = min(groups.max() + 1, BLOCKS)
    weights = (groups % blocks != np.arange(-1, blocks)[:, None]).astype(float)  # the first row leaves nothing out
    scored = np.isfinite(probabilities)
    table = np.stack(
        [ranking_scores(truth[has], row[has], weights[:, has]) for row, has in zip(probabilities, scored, strict=True)],
        axis=1,
    )
    seen = scored.any(axis=0)
    sides = [len(np.unique(groups[seen & side])) for side in (truth, ~truth)]
    support = min(sides) or max(sides)
    return {
        name: Jackknife(rows[:, 0], np.nan_to_num(rows[:, 1:] - rows[:, :1]), support, int(seen.sum()))
        for name, rows in zip(RANKING_SCORES, table, strict=True)
    }
