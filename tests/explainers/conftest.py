"""A planted truth: patches of stripes, of which a network made by hand sees only the upright one."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.autoencoders import untrained
from xaigate import Classifier

SIZE, PATCH, PLACES = 48, 12, 4


def _stripe_detector():
    finder = nn.Conv2d(3, 2, (1, 3), padding=(0, 1), padding_mode="replicate")
    head = nn.Linear(2, 2)
    with torch.no_grad():
        finder.weight[:] = torch.tensor([[1.0, 0, -1], [-1, 0, 1]]).view(2, 1, 1, 3) / 3
        finder.bias[:] = -0.45  # more than the step from the background to a stripe
        head.weight[:] = torch.tensor([[-1.0], [1.0]]) * 200
        head.bias[:] = torch.tensor([1.0, -1.0])
    return nn.Sequential(finder, nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)


@pytest.fixture(scope="session")
def stripe_model():
    classes = ["absent", "present"]
    return Classifier.from_torch(
        _stripe_detector(), classes=classes, size=SIZE, mean=[0.5] * 3, std=[1.0] * 3, device="cpu"
    )


@pytest.fixture(scope="session")
def noise_painter(tmp_path_factory):
    """An autoencoder's folder. The stripe model finds stripes in some of its pictures."""
    return untrained(tmp_path_factory.mktemp("autoencoder") / "noise", SIZE, stages=3, latent=16, contrast=2, colours=1)


@pytest.fixture(scope="session")
def planted():
    """For a seed, an image and its patches' masks, the one that matters first. The decoys are it turned sideways."""

    def plant(seed):
        rng = np.random.default_rng(seed)
        image, masks = np.full((SIZE, SIZE), 128.0), []
        upright = np.tile([218.0, 218, 38, 38], (PATCH, PATCH // 4))
        for corner in rng.permutation(PLACES):
            top, left = SIZE // 2 * np.array(divmod(corner, 2)) + rng.integers(2, SIZE // 2 - PATCH - 1, 2)
            mask = np.zeros((SIZE, SIZE), dtype=bool)
            mask[top : top + PATCH, left : left + PATCH] = True
            image[mask] = (upright.T if masks else upright).ravel()
            masks.append(mask)
        grey = (image + rng.normal(0, 2, image.shape)).astype(np.uint8)
        return np.repeat(grey[..., None], 3, axis=2), masks

    return plant
