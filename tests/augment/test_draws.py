"""The random parameters, against the published definitions and torchvision's samplers."""

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

from xaigate.augment import augmix, autoaugment, randaugment
from xaigate.augment.base import Batch
from xaigate.augment.beta_mixup import BetaMixup
from xaigate.augment.cutmix import CutMix
from xaigate.augment.flip_crop import FlipCrop
from xaigate.augment.mixup import Mixup
from xaigate.augment.trivial import TrivialAugment


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flat_images(count=8, size=16):
    """Image i is all i, so a pixel says where it came from."""
    labels = torch.arange(count)
    return Batch(labels.float().view(-1, 1, 1, 1).repeat(1, 1, size, size), labels)


def test_trivial_draws_evenly_from_the_studys_ranges(rng):
    ranges = {
        **dict.fromkeys(["Identity", "AutoContrast", "Equalize"], (0, 0)),
        **dict.fromkeys(["Color", "Contrast", "Brightness", "Sharpness"], (0.1 - 1, 1.9 - 1)),
        **dict.fromkeys(["ShearX", "ShearY"], (-0.99, 0.99)),
        **dict.fromkeys(["TranslateX", "TranslateY"], (-32 / 224, 32 / 224)),
        "Rotate": (-30, 30),
        "Solarize": (0, 256),
        "Posterize": (4, 8),
    }
    (step,) = TrivialAugment().draw(14_000, rng)
    names, counts = np.unique(step.operations, return_counts=True)
    assert set(names) == set(ranges)
    assert stats.chisquare(counts).pvalue > 0.01
    for name, expected in ranges.items():
        amounts = step.amounts[step.operations == name]
        assert (amounts.min(), amounts.max()) == pytest.approx(expected), name
    assert len(set(step.amounts[step.operations == "Solarize"])) == 31


@pytest.mark.parametrize(
    ("space", "stock"),
    [(randaugment.SPACE, v2.RandAugment), (autoaugment.SPACE, v2.AutoAugment), (augmix.SPACE, v2.AugMix)],
)
def test_search_spaces_are_torchvisions(space, stock):
    assert set(space) - {"Identity"} == set(stock._AUGMENTATION_SPACE) - {"Identity"}
    for name, (magnitudes, signed) in stock._AUGMENTATION_SPACE.items():
        levels = magnitudes(31, 1, 1)
        ends = [0, 0] if levels is None else (levels[[0, -1]] * (255 if name == "Solarize" else 1)).tolist()
        assert tuple(space[name]) == pytest.approx((*ends, signed)), name


def test_randaugment_holds_its_magnitude(rng):
    steps = randaugment.RandAugment(operations=3, magnitude=15).draw(500, rng)
    assert [set(step.amounts[step.operations == "Rotate"]) for step in steps] == [{-15, 15}] * 3


def test_autoaugment_applies_each_operation_as_often_as_its_policy_says(rng):
    for position, step in enumerate(autoaugment.AutoAugment().draw(20_000, rng)):
        stage = [pair[position] for pair in v2.AutoAugment()._policies]
        for name in {name for name, *_ in stage}:
            expected = sum(chance for other, chance, _ in stage if other == name) / len(stage)
            assert (step.operations == name).mean() == pytest.approx(expected, abs=0.01)


def test_augmix_blends_chains_of_one_to_three_operations(rng):
    weights, chains = augmix.AugMix().draw(3000, rng)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights.mean(axis=0), [1 / 2, 1 / 6, 1 / 6, 1 / 6], atol=0.02)
    lengths = sum(step.operations != "Identity" for step in chains[0])
    np.testing.assert_allclose(np.bincount(lengths) / 3000, [0, 1 / 3, 1 / 3, 1 / 3], atol=0.03)


def test_flip_and_crop_toss_separate_coins(rng):
    flips, boxes = FlipCrop().draw(8000, 224, 224, rng)
    cropped = (boxes[:, 2:] < 224).any(axis=1)
    assert [flips.mean(), cropped.mean(), (flips & cropped).mean()] == pytest.approx([0.5, 0.5, 0.25], abs=0.02)
    assert not FlipCrop(flip=False).draw(100, 224, 224, rng)[0].any()


def test_crops_are_distributed_like_torchvisions(rng):
    torch.manual_seed(0)
    stock, image = v2.RandomResizedCrop(224, scale=(0.85, 1), ratio=(0.95, 1.05)), torch.empty(1, 224, 224)
    expected = [stock.make_params([image]) for _ in range(1500)]
    _, boxes = FlipCrop(p=1.0).draw(1500, 224, 224, rng)
    for key, drawn in zip(["top", "left", "height", "width"], boxes.T, strict=True):
        assert stats.ks_2samp(drawn, [box[key] for box in expected], method="asymp").pvalue > 0.01, key


def test_mixup_mixes_half_and_half_in_a_share_p_of_batches(rng):
    batch = flat_images()
    results = [Mixup(p=0.25)(batch, rng) for _ in range(2000)]
    mixed = [result for result in results if result is not batch]
    assert len(mixed) / len(results) == pytest.approx(0.25, abs=0.03)
    assert {result.share for result in mixed} == {0.5}


@pytest.mark.parametrize("augmentation", [Mixup(p=1.0, share=0.7), BetaMixup(), CutMix(p=1.0)])
def test_the_loss_weighs_each_label_by_its_share_of_the_pixels(augmentation, rng):
    for _ in range(20):
        result = augmentation(flat_images(), rng)
        assert torch.equal(result.partners.sort().values, result.labels)
        expected = result.share * result.labels + (1 - result.share) * result.partners
        torch.testing.assert_close(result.images.mean(dim=(1, 2, 3)), expected)


def test_beta_mixup_draws_its_share_from_the_beta_distribution(rng):
    batch = flat_images()
    shares = [BetaMixup(alpha=0.4)(batch, rng).share for _ in range(1000)]
    assert stats.kstest(shares, stats.beta(0.4, 0.4).cdf).pvalue > 0.01


def test_cutmix_places_each_images_box_elsewhere(rng):
    batch = flat_images(count=32, size=64)
    pasted = CutMix(p=1.0, alpha=50.0)(batch, rng).images != batch.images
    assert len(pasted.unique(dim=0)) > 16
