import numpy as np
import pytest
from scipy.special import expit

from tests.metrics.corner import CORNER, GRID, IMAGE, SLOPE, by_name, by_pixels, by_segments, corner_model
from xaigate.metrics.deletion import deletion_curves, deletion_scores

BLACK = np.zeros_like(IMAGE)
LIT, DARK = expit(SLOPE / 2), expit(-SLOPE / 2)


@pytest.mark.parametrize("explanation", [by_segments(np.eye(16)[0]), by_pixels(CORNER)], ids=["segments", "pixels"])
def test_the_true_map_empties_or_restores_the_output_in_its_first_step(explanation):
    curves = deletion_curves(corner_model(), explanation, fill=BLACK)
    np.testing.assert_allclose(curves.deletion, [LIT] + [DARK] * 16, atol=1e-5)
    np.testing.assert_allclose(curves.insertion, [DARK] + [LIT] * 16, atol=1e-5)
    scores = by_name(curves.scores())
    assert scores["deletion_auc"].value == pytest.approx(DARK + (LIT - DARK) / 32, abs=1e-5)
    assert scores["insertion_auc"].value == pytest.approx(LIT - (LIT - DARK) / 32, abs=1e-5)


def test_weight_against_the_class_goes_last():
    curves = deletion_curves(corner_model(), by_segments(-np.eye(16)[0]), fill=BLACK)
    np.testing.assert_allclose(curves.deletion, [LIT] * 16 + [DARK], atol=1e-5)


def test_a_random_order_of_segments_meets_the_square_at_any_step_alike():
    curves = deletion_curves(corner_model(), by_segments(np.eye(16)[0]), fill=BLACK, random_orders=300)
    np.testing.assert_allclose(curves.random_deletion, np.linspace(LIT, DARK, 17), atol=0.06)


def test_ties_are_not_broken_in_reading_order():
    blank = by_segments(np.zeros(16))
    areas = [
        deletion_curves(corner_model(), blank, seed, fill=BLACK, random_orders=1).scores()[0] for seed in range(80)
    ]
    assert np.mean([score.value for score in areas]) == pytest.approx(0.5, abs=0.07)


def test_a_large_segment_takes_its_share_of_the_axis():
    quarter = by_segments([1, 0], np.where(GRID < 4, 0, 1))
    curves = deletion_curves(corner_model(), quarter, fill=BLACK)
    np.testing.assert_allclose(curves.deletion, np.interp(curves.shares, [0, 0.25], [LIT, DARK]), atol=1e-5)


def test_the_control_keeps_the_granularity_of_a_pixel_map():
    class CountsBorders:
        def score(self, image, fill, regions, keep):
            borders = (keep[:, regions] != np.roll(keep[:, regions], 1, axis=2)).mean(axis=(1, 2))
            return np.stack([1 - borders, borders], axis=1)

    smooth = deletion_scores(CountsBorders(), by_pixels(np.indices(CORNER.shape)[1]))[0]
    speckled = deletion_scores(CountsBorders(), by_pixels(np.random.default_rng(0).random(CORNER.shape)))[0]
    assert speckled.value < smooth.value - 0.2
    assert (smooth.chance, speckled.chance) == pytest.approx((smooth.value, speckled.value))
