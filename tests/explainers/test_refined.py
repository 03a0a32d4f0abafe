import numpy as np
import pytest

from tests.metrics.corner import GRID, IMAGE, by_segments, corner_model, evidence_of
from xaigate import BadInput, Explanation, Lime
from xaigate.config.settings import load_settings
from xaigate.explainers.refined import RefinedLime
from xaigate.metrics.refinement import refinement


def test_a_segment_stays_from_eighty_percent_inside():
    segments = np.arange(4).repeat(100).reshape(4, 100)
    organ = np.arange(100) < np.array([[100], [80], [79], [0]])
    refined = RefinedLime().refine(by_segments([1, -2, 3, -4], segments), organ)
    assert refined.weights.tolist() == refined.attribution[:, 0].tolist() == [1, -2, 0, 0]
    [score] = refinement(evidence_of(refined))
    assert (score.value, score.chance) == pytest.approx((0.7, 0.5))


def test_a_marker_outside_the_organ_is_erased_and_the_loss_is_reported():
    image = IMAGE // 30
    image[:4, :4], image[8:, 8:] = 255, 150
    options = {"samples": 100, "segmenter": "grid", "segments": 16, "fill": "constant"}
    plain, refined = (kind(**options).explain(corner_model(), image, 0, seed=3) for kind in (Lime, RefinedLime))
    inside = np.isin(np.arange(16), GRID[8:, 8:])
    assert plain.weights.argmax() == 0
    np.testing.assert_array_equal(refined.weights, plain.weights * inside)
    assert refined.removed_weight > 0.9


def test_a_given_mask_wins_and_a_faulty_computed_one_refines_nothing(tmp_path):
    plain = Explanation(np.zeros_like(IMAGE), 0, GRID + 1.0, GRID, np.arange(16) + 1.0)
    assert RefinedLime().refine(plain, GRID == 3).weights.nonzero()[0].tolist() == [3]
    RefinedLime().refine(plain).save(tmp_path / "map.npz")
    stored = Explanation.load(tmp_path / "map.npz", plain.image)
    np.testing.assert_array_equal(stored.weights, plain.weights)
    assert refinement(evidence_of(stored))[0].reason == "not refined: the organ mask is blank"


def test_the_block_takes_limes_options_and_says_that_it_is_refined():
    plain, refined = (
        load_settings({"explainer": name, "explainer.samples": 77}).explainer.instance
        for name in ("lime", "refined_lime")
    )
    assert refined.plain == plain and refined.refined and not plain.refined


@pytest.mark.parametrize(("options", "fault"), [({"detector": "otsy"}, "'otsu'"), ({"inside": 80}, "at most 1")])
def test_bad_options_are_named(options, fault):
    with pytest.raises(BadInput, match=fault):
        RefinedLime(**options)
