"""Against scikit-image, called as lime calls it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data, segmentation

from xaigate import read_image
from xaigate.explainers.quickshift import quickshift


def check(image, kernel_size):
    expected = segmentation.quickshift(image, kernel_size=kernel_size, max_dist=200, ratio=0.2, rng=42)
    np.testing.assert_array_equal(quickshift(image, kernel_size), expected)


def test_a_photograph():
    check(data.astronaut()[:224, 100:324], 4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(1, 40), st.floats(1, 6), st.sampled_from([1, 2, 4, 256]), st.integers(1, 9))
def test_any_shape_with_flat_patches_and_ties(height, width, kernel_size, levels, patch):
    patches = np.random.default_rng(height).integers(0, levels, (height, width, 3)) * (256 // levels)
    check(patches.repeat(patch, 0).repeat(patch, 1)[:height, :width].astype(np.uint8), kernel_size)


@pytest.mark.parametrize("pattern", ["covid_qu_ex/**/images/*.png", "ham10000/*part_1/*.jpg", "br35h/**/*.jpg"])
def test_real_images(real_data, pattern):
    files = sorted(real_data.glob(pattern))[:3]
    assert files
    for file in files:
        check(read_image(file, size=224), 4)
