from math import factorial

import numpy as np
import pytest
import torch
from torch import nn

from xaigate import BadInput, Classifier, KernelShap

SIZE = 20
IMAGE = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), dtype=np.uint8)


def bands(image):
    return np.broadcast_to(np.arange(SIZE) // 2, (SIZE, SIZE))


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(3 * SIZE**2, 16), nn.ReLU(), nn.Linear(16, 3))
    net[3].weight.data *= 10  # so that segments interact strongly
    net[3].bias.data -= net(torch.tensor(IMAGE).permute(2, 0, 1)[None] / 128 - 2).detach()[
        0
    ]  # no class starts out lost
    return Classifier.from_torch(net, classes=["a", "b", "c"], size=SIZE, device="cpu")


@pytest.fixture(scope="module")
def shapley(model):
    """By the definition, from whole images."""
    coalitions = np.arange(1024)
    members = coalitions[:, None] >> np.arange(10) & 1
    worth = model.predict((IMAGE * members[:, bands(IMAGE), None]).astype(np.uint8))[:, 1]
    return np.array(
        [
            sum(
                factorial(size) * factorial(9 - size) / factorial(10) * (worth[others | 1 << band] - worth[others])
                for others, size in zip(coalitions, members.sum(axis=1), strict=True)
                if not others >> band & 1
            )
            for band in range(10)
        ]
    )


def test_ten_segments_get_their_exact_shapley_values(model, shapley):
    found = KernelShap(segmenter=bands, fill="constant").explain(model, IMAGE, 1)
    assert np.abs(shapley).max() > 0.02
    np.testing.assert_allclose(found.weights, shapley, atol=1e-6)
    assert not found.stderr.any()


def test_sampled_values_centre_on_them_with_honest_errors(model, shapley):
    explainer = KernelShap(300, segmenter=bands, fill="constant")
    runs = [explainer.explain(model, IMAGE, 1, seed) for seed in range(100)]
    weights, stderr = np.array([run.weights for run in runs]), np.array([run.stderr for run in runs])
    np.testing.assert_allclose(weights.sum(axis=1), shapley.sum(), atol=1e-6)
    assert (np.abs(weights.mean(axis=0) - shapley) < 4 * weights.std(axis=0) / np.sqrt(len(runs))).all()
    assert 0.9 < np.mean(np.abs(weights - shapley) < 1.96 * stderr) < 0.99


def test_too_few_samples_for_the_segments_are_refused(model):
    with pytest.raises(BadInput, match="at least 102 model calls for 49 segments"):
        KernelShap(100, segmenter="grid").explain(model, IMAGE)
