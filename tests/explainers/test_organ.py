import numpy as np
import pytest

from xaigate import BadInput
from xaigate.config.settings import load_settings
from xaigate.explainers.organ import DETECTORS, mask_fault, organ_mask
from xaigate.steps.prepare import prepare


def head(seed, shape=(160, 160), hostile=False):
    """An ellipse anywhere near the centre, its distance map (1 on the outline) and a tumour inside it."""
    rng = np.random.default_rng(seed)
    y, x = (np.indices(shape) / np.reshape(shape, (2, 1, 1))) - rng.uniform(0.46, 0.54, (2, 1, 1))
    reach = np.hypot(y / rng.uniform(0.3, 0.38), x / rng.uniform(0.3, 0.38))
    tumour = np.hypot(y - 0.1, x - 0.1) < 0.08
    grey = np.where(reach < 1, 150.0, 5.0)
    if hostile:
        # Dim tissue split by a fissure, a bright scalp with a gap, a frame and a line of lettering.
        grey = np.where((reach < 1) & (np.abs(x) > 0.012), rng.uniform(45, 70), rng.uniform(0, 12))
        grey[(reach > 0.93) & (reach < 1) & (np.abs(x) > 0.05)] = 240
        grey[tumour] = rng.choice([0, 255])
        grey[[0, 1, -2, -1]] = grey[:, [0, 1, -2, -1]] = grey[5:8, 5:40] = 255
    return (grey + rng.normal(0, 1.5, shape)).clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2), reach, tumour


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("detector", DETECTORS)
def test_every_detector_finds_a_clean_head(detector):
    image, reach, _ = head(0)
    mask = organ_mask(image, detector)
    assert iou(mask, reach < 1) > 0.93 and mask_fault(image, mask) is None


@pytest.mark.parametrize("seed", range(12))
def test_auto_holds_where_a_threshold_fails_at_any_size(seed):
    shape = tuple(np.random.default_rng(seed).integers(100, 400, 2))
    image, reach, tumour = head(seed, shape, hostile=True)
    mask = organ_mask(image)
    assert iou(mask, reach < 1) > 0.9 and mask[tumour].all() and mask_fault(image, mask) is None
    assert mask_fault(image, organ_mask(image, "otsu"))


def test_faults_are_named():
    image, reach, tumour = head(0, hostile=True)
    masks = {"blank": tumour, "full": reach < 1.3, "hollow": (reach < 1) & (reach > 0.7), None: reach < 1}
    assert {fault: mask_fault(image, mask) for fault, mask in masks.items()} == {fault: fault for fault in masks}
    assert mask_fault(np.full_like(image, 200), reach < 9) == "full"


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_image_with_nothing_in_it_has_a_blank_mask(detector):
    flat = np.full((32, 32, 3), 90, np.uint8)
    speck = flat.copy()
    speck[9, 9] = 255
    assert [mask_fault(image, organ_mask(image, detector)) for image in (flat, speck)] == ["blank", "blank"]


def test_bad_input_is_named():
    with pytest.raises(BadInput, match="Did you mean 'canny'"):
        organ_mask(head(0)[0], "cany")
    with pytest.raises(BadInput, match="uint8"):
        organ_mask(head(0)[0] / 255)


def test_auto_on_every_br35h_image(real_data, tmp_path):
    settings = load_settings({"data": "br35h", "data.root": str(real_data / "br35h"), "data.near_duplicates": False})
    data = prepare(settings.data, tmp_path, settings.expectations)
    masks = [organ_mask(data.image(row)) for row in range(len(data))]
    faults = [mask_fault(data.image(row), mask) is not None for row, mask in enumerate(masks)]
    held = [masks[row][data.lesion(row)].mean() >= 0.95 for row in np.flatnonzero(data.manifest["has_lesion"])]
    assert np.mean(faults) < 0.01 and np.mean(held) >= 0.98
