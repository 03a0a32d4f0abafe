"""What holds for everything in conf/aug, so that a new augmentation is tested by existing."""

import dataclasses
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from xaigate.augment.base import Batch
from xaigate.errors import BadInput

FILES = sorted((Path(__file__).parents[2] / "conf" / "aug").glob("*.yaml"))
COUNT = 32


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def options(request):
    return yaml.safe_load(request.param.read_text())


@pytest.fixture
def augmentation(options):
    """The augmentation, set to act on every batch."""
    return pkgutil.resolve_name(options["method"])(**({"p": 1.0} if "p" in options else {}))


def noise(channels=3, count=COUNT):
    images = torch.randint(20, 230, (count, channels, 40, 48), generator=torch.Generator().manual_seed(0))
    return Batch(images.float(), torch.arange(count))


def test_the_file_lists_every_option_with_its_default(options):
    defaults = dataclasses.asdict(pkgutil.resolve_name(options.pop("method"))())
    assert options == defaults
    assert {key: type(value) for key, value in options.items()} == {key: type(value) for key, value in defaults.items()}


def test_a_value_out_of_range_is_refused_by_name(options):
    method = pkgutil.resolve_name(options.pop("method"))
    wrong = {float: [-1.0, float("nan"), float("inf")], int: [-1, 1000], str: ["imagnet"], bool: []}
    for key, default in options.items():
        for value in wrong[type(default)]:
            with pytest.raises(BadInput, match=rf"aug\.{key}"):
                method(**{key: value})


@pytest.mark.parametrize(("channels", "count"), [(1, COUNT), (3, COUNT), (3, 1)])
def test_the_result_is_a_valid_batch_and_the_input_is_untouched(augmentation, channels, count):
    batch = noise(channels, count)
    result = augmentation(batch, np.random.default_rng(0))
    assert torch.equal(batch.images, noise(channels, count).images)
    assert (result.images.shape, result.images.dtype) == (batch.images.shape, torch.float32)
    assert result.images.min() >= 0 and result.images.max() <= 255
    assert torch.equal(result.labels, batch.labels)
    assert result.share == 1 if result.partners is None else 0 <= result.share <= 1


def test_the_generator_is_the_only_source_of_randomness(augmentation):
    first, second = (augmentation(noise(), np.random.default_rng(1)).images for _ in range(2))
    assert torch.equal(first, second)


def test_no_pixel_is_read_back_from_the_device(augmentation):
    # Tensors on the meta device have no values, so anything that would make a GPU host wait raises.
    batch = noise(count=200)
    result = augmentation(Batch(batch.images.to("meta"), batch.labels.to("meta")), np.random.default_rng(0))
    assert result.images.is_meta


def test_each_image_gets_its_own_draw(augmentation, options):
    copies = Batch(noise().images[:1].repeat(COUNT, 1, 1, 1), torch.arange(COUNT))
    result = augmentation(copies, np.random.default_rng(0))
    if options["method"].endswith("NoAugmentation"):
        assert result is copies
    elif result.partners is None:
        # One draw for the whole batch would leave a single distinct image.
        assert len(result.images.unique(dim=0)) > COUNT / 3
    else:
        # Pairing by rolling the batch would leave a single offset.
        assert len(((result.partners - result.labels) % COUNT).unique()) > COUNT / 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_images(augmentation):
    batch = noise()
    expected = augmentation(batch, np.random.default_rng(0)).images
    result = augmentation(Batch(batch.images.cuda(), batch.labels.cuda()), np.random.default_rng(0)).images
    # Posterising or solarising a resampled image can tip a pixel that sits on a threshold.
    assert ((result.cpu() - expected).abs() < 1).float().mean() > 0.99
