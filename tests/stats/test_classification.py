import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from xaigate.errors import BadInput
from xaigate.stats.classification import (
    answer_estimates,
    chance_scores,
    classification_estimates,
    classification_scores,
    confusion,
    subgroup_estimates,
)
from xaigate.stats.decisions import answered, confidence_floor, decide, operating_threshold
from xaigate.stats.intervals import estimate_mean
from xaigate.stats.ranking import ranking_scores

CLASSES = ("a", "b", "c")


def predictions(classes=3, count=300, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, count, p=softmax(np.arange(classes) / 2))
    return labels, softmax(rng.normal(size=(count, classes)) + 1.5 * np.eye(classes)[labels], axis=1)


def stock_ranking_scores(truth, probability):
    # Specificity over high sensitivities is the partial AUC of the other class, which scikit-learn rescales to ½–1.
    rescaled = metrics.roc_auc_score(~truth, -probability, max_fpr=0.2)
    observed, claimed = calibration_curve(truth, probability, n_bins=10)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], probability))
    false_alarms, hits, _ = metrics.roc_curve(truth, probability, drop_intermediate=False)
    first = np.argmax(hits >= 0.8)
    start = np.interp(0.8, hits[first - 1 : first + 1], false_alarms[first - 1 : first + 1])
    return {
        "auc": metrics.roc_auc_score(truth, probability),
        "auc_above_80_sensitivity": (0.02 + (2 * rescaled - 1) * 0.18) / 0.2,
        "auc80": metrics.auc([start, *false_alarms[first:]], [0.8, *hits[first:]]),
        "average_precision": metrics.average_precision_score(truth, probability),
        "calibration_error": np.average(abs(observed - claimed), weights=counts[counts > 0]),
    }


@pytest.mark.parametrize("decimals", [1, 12], ids=["ties and rows that do not sum to one", "continuous"])
def test_scores_agree_with_scikit_learn(decimals):
    labels, probabilities = predictions()
    probabilities = probabilities.round(decimals)
    predicted = probabilities.argmax(axis=1)
    scores = classification_scores(labels, probabilities, CLASSES)
    expected = {}
    for k, name in enumerate(CLASSES):
        truth, called = labels == k, predicted == k
        expected[name] = stock_ranking_scores(truth, probabilities[:, k]) | {
            "precision": metrics.precision_score(truth, called),
            "recall": metrics.recall_score(truth, called),
            "specificity": metrics.recall_score(~truth, ~called),
            "npv": metrics.precision_score(~truth, ~called),
            "f1": metrics.f1_score(truth, called),
            "one_vs_rest_accuracy": metrics.accuracy_score(truth, called),
        }
        assert {key: scores[f"{key}/{name}"] for key in expected[name]} == pytest.approx(expected[name])
        assert scores[f"accuracy/{name}"] == pytest.approx(called[truth].mean())
        assert scores[f"balanced_accuracy/{name}"] == pytest.approx(metrics.balanced_accuracy_score(truth, called))
    for key in expected["a"]:
        assert scores[key] == pytest.approx(np.mean([expected[name][key] for name in CLASSES]))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    np.testing.assert_array_equal(confusion(labels, predicted, 3), metrics.confusion_matrix(labels, predicted))


def test_chance_is_what_a_blind_guess_scores():
    rng, shares = np.random.default_rng(0), [0.6, 0.3, 0.1]
    labels = rng.choice(3, 50_000, p=shares)
    scores = classification_scores(labels, softmax(np.log(shares) + rng.gumbel(size=(50_000, 3)), axis=1), CLASSES)
    chance = chance_scores(labels, CLASSES)
    assert chance.pop("accuracy") == (labels == 0).mean()
    assert chance == pytest.approx({name: scores[name] for name in chance}, abs=0.015)


def test_a_weight_of_zero_leaves_an_image_out():
    labels, probabilities = predictions()
    truth, probability = labels == 0, probabilities[:, 0].round(2)
    kept = np.random.default_rng(1).random((4, len(labels))) < 0.5
    for rows, scores in zip(kept, ranking_scores(truth, probability, kept.astype(float)).T, strict=True):
        assert scores.tolist() == pytest.approx(list(stock_ranking_scores(truth[rows], probability[rows]).values()))


@pytest.mark.filterwarnings("error")
def test_scores_of_an_absent_class_are_missing_and_do_not_dilute_the_mean():
    scores = classification_scores([0, 0, 1], [[0.8, 0.1, 0.1], [0.7, 0.2, 0.1], [0.1, 0.8, 0.1]], CLASSES)
    undefined = ["recall", "precision", "f1", "auc", "average_precision", "balanced_accuracy"]
    assert np.isnan([scores[f"{name}/c"] for name in undefined]).all()
    assert [scores[name] for name in undefined] == [1] * len(undefined)
    assert np.isnan(classification_scores([0, 0], [[0.9, 0.1], [0.6, 0.4]], CLASSES[:2])["auc"])


def test_the_threshold_maximises_youdens_index():
    labels, probabilities = predictions(classes=2)
    false_alarms, hits, _ = metrics.roc_curve(labels, probabilities[:, 1])
    scores = classification_scores(labels, probabilities, CLASSES[:2], operating_threshold(labels, probabilities))
    assert scores["recall/b"] + scores["specificity/b"] - 1 == pytest.approx((hits - false_alarms).max())


@pytest.mark.parametrize(
    ("labels", "positive", "expected"),
    [
        ([0, 0, 1, 1], [0.01, 0.1, 0.3, 0.99], 0.2),
        ([0, 1, 0, 1], [0.1, 0.2, 0.5, 0.7], 0.6),
        ([1, 1, 0, 0], [0.1, 0.2, 0.3, 0.4], 0.5),
        ([1, 1], [0.1, 0.2], 0.5),
        ([0, 1], [0.3, 0.3], 0.5),
    ],
    ids=["separated", "two best", "worse than guessing", "one class", "constant"],
)
def test_the_threshold_is_sensible_at_the_edges(labels, positive, expected):
    assert operating_threshold(labels, [[1 - p, p] for p in positive]) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.001, 0.1, 0.29, 0.999])
def test_the_confidence_floor_leaves_out_the_least_confident_share(share):
    _, probabilities = predictions()
    predicted = decide(probabilities)
    unknown = ~answered(probabilities, predicted, confidence_floor(probabilities, predicted, share))
    assert set(np.flatnonzero(unknown)) == set(probabilities.max(axis=1).argsort()[: round(300 * share - 0.49)])


def test_images_of_equal_confidence_are_answered_rather_than_exceed_the_share():
    probabilities = np.array([[0.6, 0.4]] + [[0.0, 1.0]] * 9)
    floor = confidence_floor(probabilities, decide(probabilities), 0.5)
    assert answered(probabilities, decide(probabilities), floor).tolist() == [False] + [True] * 9


def test_the_answers_are_scored_without_the_unknown_images():
    labels, probabilities = predictions()
    predicted, sure = decide(probabilities), probabilities.max(axis=1) > 0.6
    found = answer_estimates(labels, predicted, sure, np.arange(len(labels)))
    assert {name: estimate.mean for name, estimate in found.items()} == pytest.approx(
        {
            "coverage": sure.mean(),
            "answered_accuracy": metrics.accuracy_score(labels[sure], predicted[sure]),
            "answered_balanced_accuracy": metrics.balanced_accuracy_score(labels[sure], predicted[sure]),
        }
    )


def test_input_that_does_not_fit_is_refused():
    labels, probabilities = predictions()
    with pytest.raises(BadInput, match="two classes"):
        decide(probabilities, 0.5)
    with pytest.raises(BadInput, match="2 classes"):
        classification_scores(labels, probabilities, CLASSES[:2])
    with pytest.raises(BadInput, match="between 0 and 2"):
        classification_scores(labels + 1, probabilities, CLASSES)


def test_balanced_accuracy_has_one_interval_whichever_way_it_is_asked_for():
    labels, probabilities = predictions()
    groups = np.arange(len(labels)) // 3
    listed = classification_estimates(labels, probabilities, CLASSES, groups)["balanced_accuracy"]
    assert vars(listed) == pytest.approx(vars(estimate_mean(decide(probabilities) == labels, groups, strata=labels)))


def test_a_seed_is_scored_on_the_images_that_it_has():
    labels, probabilities = predictions()
    partial = np.where(np.arange(300)[:, None] < 200, probabilities, np.nan)
    estimates = classification_estimates(labels, [probabilities, partial], CLASSES, np.arange(300))
    whole, part = (classification_scores(labels[:n], probabilities[:n], CLASSES) for n in (300, 200))
    assert {key: e.mean for key, e in estimates.items()} == pytest.approx({k: (whole[k] + part[k]) / 2 for k in whole})


def test_subgroups_reveal_a_site_where_the_model_fails():
    labels, probabilities = predictions(count=600)
    sites = np.where(np.arange(600) < 300, "north", "south")
    probabilities[300:] = probabilities[300:][::-1].copy()
    estimates = subgroup_estimates(labels, probabilities, CLASSES, np.arange(600), sites)
    assert estimates["south"]["auc"].low < 0.5 < estimates["south"]["auc"].high < estimates["north"]["auc"].low


def test_the_package_imports_nothing_heavy():
    code = "import sys, xaigate.stats.classification, xaigate.stats.comparison; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "sklearn", "scipy.stats", "pandas"} & set(loaded)
