import numpy as np
import pytest
import torch

from xaigate.augment.base import Batch
from xaigate.augment.scale_rotate_crop import ScaleRotateCrop

COUNT = 200


def with_margin(stored):
    stored = stored.expand(COUNT, -1, -1, -1)
    return Batch(stored[..., 4:-4, 4:-4], torch.zeros(COUNT), uncropped=stored)


def test_a_disc_stays_round_and_its_size_spans_the_scales():
    y, x = np.mgrid[:64, :64] - 31.5
    batch = with_margin(torch.tensor(255.0 * (np.hypot(y, x) < 10)).float()[None, None])
    discs = ScaleRotateCrop()(batch, np.random.default_rng(0)).images[:, 0].numpy()
    places = np.mgrid[:56, :56].reshape(2, -1)
    axes = np.sqrt([np.linalg.eigvalsh(np.cov(places, aweights=disc.ravel())) for disc in discs])
    assert axes[:, 1] / axes[:, 0] == pytest.approx(1, abs=0.02)
    scales = np.sqrt(discs.sum(axis=(1, 2)) / batch.images[0].sum().item())
    assert (scales.min(), scales.max()) == pytest.approx((0.875, 1.25), abs=0.02)


def test_the_crop_moves_over_the_whole_margin_and_not_beyond():
    batch = with_margin(torch.arange(64.0).expand(1, 1, 64, 64))
    crops = ScaleRotateCrop(min_scale=1, max_scale=1, degrees=0)(batch, np.random.default_rng(0)).images[:, 0, 0]
    assert crops.diff().numpy() == pytest.approx(1, abs=1e-3)
    assert (crops.min().item(), crops.max().item()) == pytest.approx((0, 63), abs=0.2)


def test_angles_span_the_range_and_p_is_the_share_of_images():
    batch = with_margin(torch.arange(64.0).expand(1, 1, 64, 64))
    turned = ScaleRotateCrop(p=0.5, degrees=40)(batch, np.random.default_rng(0)).images[:, 0]
    angles = torch.atan2(turned[:, 29, 28] - turned[:, 28, 28], turned[:, 28, 29] - turned[:, 28, 28]).rad2deg()
    assert (angles.min().item(), angles.max().item()) == pytest.approx((-40, 40), abs=3)
    assert (angles == 0).float().mean().item() == pytest.approx(0.5, abs=0.1)
