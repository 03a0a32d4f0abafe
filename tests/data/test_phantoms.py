import numpy as np

from xaigate.data.phantoms import draw_phantom
from xaigate.data.settings import PhantomSettings


def test_lesions_decide_the_class_and_lie_in_the_organ():
    for index in range(60):
        phantom = draw_phantom(index, PhantomSettings(), 64, 0)
        assert phantom.lesion.any() == (phantom.label == "lesion")
        if phantom.lesion.any():
            assert phantom.organ[phantom.lesion].mean() > 0.95
            assert phantom.image[phantom.lesion].mean() > phantom.image[phantom.organ & ~phantom.lesion].mean() + 60


def test_the_marker_changes_one_corner_of_one_class():
    for index in range(6):
        plain, marked = (draw_phantom(index, PhantomSettings(marker=on), 64, 0) for on in (None, "healthy"))
        changed = plain.image != marked.image
        assert changed.sum() == changed[:10, :10].sum() == (64 if plain.label == "healthy" else 0)


def test_the_scene_is_the_same_at_any_size():
    small, large = (draw_phantom(4, PhantomSettings(), size, 1) for size in (50, 150))
    assert np.array_equal(small.lesion, large.lesion[1::3, 1::3])
