import cv2
import numpy as np
import pytest
from skimage.data import camera

from xaigate import BadInput, Lime
from xaigate.explainers.segmented import COUNTED

PHOTO = np.repeat(cv2.resize(camera(), (96, 96), interpolation=cv2.INTER_AREA)[..., None], 3, axis=2)


@pytest.mark.parametrize("segmenter", COUNTED)
@pytest.mark.parametrize("wanted", [16, 100])
def test_segments_number_about_as_many_as_asked(segmenter, wanted):
    labels = np.unique(Lime(segmenter=segmenter, segments=wanted).segment(PHOTO))
    np.testing.assert_array_equal(labels, np.arange(len(labels)))
    assert wanted / 2 <= len(labels) <= 2 * wanted


def test_a_grid_has_equal_cells():
    expected = np.kron(np.arange(16).reshape(4, 4), np.ones((24, 24)))
    np.testing.assert_array_equal(Lime(segmenter="grid", segments=16).segment(PHOTO), expected)


def test_a_users_labels_are_renumbered_and_none_is_lost():
    segments = Lime(segmenter=lambda image: np.where(image[..., 0] > 100, 7, 1)).segment(PHOTO)
    np.testing.assert_array_equal(segments, PHOTO[..., 0] > 100)


@pytest.mark.parametrize("fill", ["mean", "constant", "blur"])
def test_each_fill_gives_the_stock_packages_weights(fill, stripe_model, planted):
    fast, stock = (
        Lime(100, engine=engine, segmenter="slic", fill=fill, fill_value=90).explain(stripe_model, planted(0)[0], 1)
        for engine in ("fast", "reference")
    )
    np.testing.assert_allclose(fast.weights, stock.weights, atol=1e-6)


def test_what_each_fill_leaves_of_a_flat_marker():
    image, segments = np.zeros((16, 16, 3), dtype=np.uint8), np.zeros((16, 16), dtype=int)
    image[6:10, 6:10], segments[6:10, 6:10] = 200, 1
    assert Lime().hidden(image, segments)[8, 8, 0] == 200
    assert Lime(fill="constant", fill_value=7).hidden(image, segments)[8, 8, 0] == 7
    assert Lime(fill="blur", fill_blur=0.5).hidden(image, segments)[8, 8, 0] == 200 * 4**2 / 8**2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segmenter": "felzenszwalb"}, "single segment.*segmenter=grid"),
        ({"segmenter": "slick"}, "Did you mean 'slic'"),
        ({"segmenter": "nowhere.cut"}, "cannot be imported"),
        ({"segmenter": lambda image: image}, r"whole numbers of shape \(96, 96\)"),
        ({"segmenter": lambda image: np.arange(96**2).reshape(96, 96)}, "9,216 segments; the limit is 4,096"),
        ({"fill": "noise"}, "Unknown fill"),
    ],
)
def test_refusals_name_the_remedy(options, message):
    with pytest.raises(BadInput, match=message):
        Lime(**options).segment(np.zeros_like(PHOTO))
