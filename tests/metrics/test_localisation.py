import itertools
from dataclasses import replace

import numpy as np
import pytest

from tests.metrics.corner import CORNER, GRID, IMAGE, by_name, by_pixels, by_segments, evidence_of
from xaigate import BadInput
from xaigate.metrics.class_means import class_means
from xaigate.metrics.coverage import coverage
from xaigate.metrics.localisation import localisation_scores
from xaigate.metrics.overlap import overlap
from xaigate.metrics.registry import load_metrics
from xaigate.metrics.score import NOT_EVIDENCE
from xaigate.metrics.stability import stability

# Of sixteen equal squares, the lesion holds half of square 0 and all of squares 1 and 2.
LESION = np.isin(GRID, [1, 2]) | (CORNER & (np.arange(32) >= 4))
WEIGHTS = np.array([6, 3, -5, 0.5, 2, 1] + [0] * 10)


def figures(scores):
    return {score.metric: pytest.approx((score.value, score.chance)) for score in scores}


def test_scores_of_a_worked_example():
    found = figures(localisation_scores(by_segments(WEIGHTS), LESION))
    # The five strongest are 0, 2, 1, 4 and 5, and 2 speaks against the class.
    assert found["lesion_lift"] == ((1.5 / 4) / (2.5 / 16), 1)
    assert found["lesion_iou"].expected[0] == pytest.approx(1.5 / 5)
    assert found["lesion_pointing"] == (0.5, 2.5 / 16)
    assert found["lesion_mass"] == ((3 + 3) / 12.5, 2.5 / 16)
    assert figures(overlap(evidence_of(by_segments(WEIGHTS), lesion=LESION)))["overlap"] == ((1.5 - 1) / 2.5, 3 / 16)


def test_coverage_of_a_worked_example():
    found = figures(coverage(evidence_of(by_segments(WEIGHTS), lesion=LESION, organ=GRID < 8)))
    assert found["lesion_coverage_top1"] == (0.5 / 2.5, 1 / 16)
    assert found["lesion_coverage_top3"] == (1.5 / 2.5, 3 / 16)
    assert found["lesion_coverage_lift_top3"] == (3.2, 1)
    assert found["organ_coverage_top5"] == (5 / 8, 5 / 16)


def test_segments_that_do_not_speak_for_the_class_cover_nothing():
    found = by_name(coverage(evidence_of(by_segments(-np.eye(16)[9]), lesion=LESION)))
    assert found["lesion_coverage_top5"].value == 0
    assert found["lesion_coverage_lift_top5"].reason == "no region speaks for the class"


@pytest.mark.parametrize("seed", range(5))
def test_chance_is_the_mean_score_over_every_placing_of_the_map(seed):
    rng = np.random.default_rng(seed)
    attribution, mask = rng.normal(size=(7, 9)), rng.random((7, 9)) < 0.3
    placed = [
        localisation_scores(by_pixels(np.roll(attribution, shift, axis=(0, 1))), mask, area=12)
        for shift in itertools.product(range(7), range(9))
    ]
    means = np.mean([[score.value for score in scores] for scores in placed], axis=0)
    np.testing.assert_allclose(means, [score.chance for score in placed[0]])


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(BadInput, match=r"organ mask is \(4, 4\)"):
        localisation_scores(by_segments(WEIGHTS), np.ones((4, 4), bool), "organ")


def test_stability_tells_the_seed_from_the_noise():
    def by_seed(image, seed):
        return by_pixels(np.random.default_rng(seed).random(CORNER.shape))

    def by_noise(image, seed):
        assert image.dtype == np.uint8 and np.abs(image - IMAGE.astype(int)).max() < 12
        return by_seed(image, int(image.sum()))

    for explain, expected in (by_seed, [0, 1]), (by_noise, [1, 0]):
        scores = stability(evidence_of(explain(IMAGE, 0), explain))
        assert [score.value for score in scores] == pytest.approx(expected, abs=0.1)


def test_a_class_mean_shows_the_marker_that_stays_put_and_not_the_loudest_image():
    wandering = [by_segments(np.eye(16)[0] + 2 * np.eye(16)[square]) for square in range(1, 9)]
    loud, other_class = by_segments(1000 * np.eye(16)[15]), replace(by_pixels(0 * GRID), target=1)
    means = class_means([*wandering, loud, other_class])
    assert (means[0].count, means[1].count) == (9, 1)
    assert np.array_equal(means[0].attribution == means[0].attribution.max(), CORNER)
    assert np.array_equal(means[0].image, IMAGE) and not means[1].attribution.any()


@pytest.mark.parametrize("metric", load_metrics(["overlap", "localisation"]))
def test_a_map_that_is_signed_by_brightness_is_not_scored_as_for_and_against(metric):
    scores = metric(evidence_of(by_pixels(CORNER), lesion=CORNER, weighs_evidence=False))
    assert {score.reason for score in scores} == {NOT_EVIDENCE}
