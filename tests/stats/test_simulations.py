"""Seeded studies with a known truth. `pytest -s` prints the rates that docs/statistics.md quotes."""

import numpy as np
import pytest
from scipy.special import expit, ndtr

from xaigate.stats.classification import classification_estimates
from xaigate.stats.comparison import compare_arms, paired_difference
from xaigate.stats.intervals import estimate_mean

PATIENT, IMAGE, LUCK = 0.6, 0.6, 0.53  # standard deviations, whose squares add up to 1
SEED = 0.1  # moves an accuracy of 84% by 2.4 points from one training run to the next
CUT = -1.0  # a score above this counts as correct


def simulate(rng, patients, seeds, seed_spread, arms=1):
    """Patients of 1–5 images each, and arms×seeds×images scores of mean 0."""
    groups = np.repeat(np.arange(patients), rng.integers(1, 6, patients))
    difficulty = rng.normal(0, PATIENT, patients)[groups] + rng.normal(0, IMAGE, len(groups))
    training = rng.normal(0, seed_spread, (arms, seeds, 1)) + rng.normal(0, LUCK, (arms, seeds, len(groups)))
    return groups, difficulty + training


def deviation(seed_spread):
    return np.linalg.norm([PATIENT, IMAGE, LUCK, seed_spread])


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def rates(title, outcomes):
    found = {name: float(np.mean([outcome[name] for outcome in outcomes])) for name in outcomes[0]}
    print(f"\n{title}:", ", ".join(f"{name} {rate:.1%}" for name, rate in found.items()))
    return found


@pytest.mark.parametrize(("seeds", "seed_spread"), [(1, 0.0), (3, 0.0), (3, SEED), (3, 3 * SEED)])
def test_intervals_of_means_and_differences_cover_the_truth(seeds, seed_spread):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(1000):
        groups, (scores, others) = simulate(rng, 60, seeds, seed_spread, arms=2)
        outcomes.append(
            {
                "continuous": covers(estimate_mean(scores, groups), 0),
                "0/1": covers(estimate_mean(scores > CUT, groups), ndtr(-CUT / deviation(seed_spread))),
                "difference": covers(paired_difference(scores > CUT, others > CUT, groups).estimate, 0),
            }
        )
    for name, rate in rates(f"{seeds} seeds of spread {seed_spread:.1f}", outcomes).items():
        assert 0.92 <= rate <= 0.98, name


def test_ignoring_patients_or_seeds_does_not_cover():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(1000):
        groups, (steady,) = simulate(rng, 60, 1, 0.0)
        other_groups, (varying,) = simulate(rng, 60, 3, 3 * SEED)
        outcomes.append(
            {
                "images as independent": covers(estimate_mean(steady, np.arange(len(groups))), 0),
                "seeds averaged first": covers(estimate_mean(varying.mean(axis=0), other_groups), 0),
            }
        )
    assert max(rates("Shortcuts", outcomes).values()) < 0.9


def test_intervals_of_classification_scores_cover_the_truth():
    # Two equally likely classes lie 1 either side of the decision boundary; a seed moves both towards or away from it.
    rng, outcomes = np.random.default_rng(0), []
    right = ndtr(1 / deviation(SEED))
    auc = ndtr(2 / np.sqrt(2 * deviation(0) ** 2 + (2 * SEED) ** 2))
    truths = dict.fromkeys(["balanced_accuracy", "f1", "precision/b", "recall/b"], right) | {"auc": auc}
    for _ in range(600):
        groups, (scores,) = simulate(rng, 100, 3, SEED)
        labels = rng.integers(2, size=100)[groups]
        positive = expit((2 * labels - 1) * (1 + scores))
        estimates = classification_estimates(labels, np.stack([1 - positive, positive], axis=2), "ab", groups)
        outcomes.append({name: covers(estimates[name], truth) for name, truth in truths.items()})
    for name, rate in rates("Classification scores", outcomes).items():
        assert 0.92 <= rate <= 0.98, name


def compare(rng, seed_spread, gains):
    groups, scores = simulate(rng, 150, 3, seed_spread, arms=len(gains))
    return compare_arms({str(arm): scores[arm] + gain > CUT for arm, gain in enumerate(gains)}, groups)


@pytest.mark.parametrize(("arms", "seed_spread"), [(7, 0.0), (7, SEED), (2, SEED)])
def test_identical_arms_rarely_yield_a_winner(arms, seed_spread):
    rng = np.random.default_rng(0)
    comparisons = [compare(rng, seed_spread, [0] * arms) for _ in range(2100 // arms)]
    outcomes = [
        {"winner": each.winner is not None, "any clear difference": any(d.clear for d in each.differences.values())}
        for each in comparisons
    ]
    assert max(rates(f"{arms} identical arms, seed spread {seed_spread}", outcomes).values()) <= 0.07


def test_a_clearly_better_arm_is_named():
    # 93% against 84%, where a training run moves the score by about 1 point.
    rng = np.random.default_rng(0)
    winners = [compare(rng, SEED / 2, [0, 0, 0, 0.5, 0, 0, 0]).winner for _ in range(200)]
    assert rates("One better arm", [{"named": winner == "3"} for winner in winners])["named"] >= 0.8
    assert set(winners) <= {"3", None}
