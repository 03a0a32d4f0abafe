"""The sanity check on a graph that has no torch weights."""

import numpy as np
import onnx
import pytest
import timm
import torch
from torch import nn

from tests.foreign import Wrapped, small_net, write_onnx
from xaigate import Classifier, Edges, Lime
from xaigate.explainers.base import Case
from xaigate.metrics.sanity import sanity_check
from xaigate.metrics.settings import SanitySettings
from xaigate.models.randomise_graph import GraphRandomiser

SIZE = 32
_rng = np.random.default_rng(0)
IMAGES = _rng.integers(0, 200, (12, 4, 4, 3)).repeat(8, 1).repeat(8, 2) + _rng.integers(0, 56, (12, SIZE, SIZE, 3))
IMAGES = IMAGES.astype(np.uint8)


def deep_net():
    torch.manual_seed(0)
    blocks = [
        layer
        for _ in range(20)
        for layer in (nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8, momentum=1.0), nn.ReLU())
    ]
    net = nn.Sequential(nn.Conv2d(3, 8, 4, 4), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    net(torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255)
    return net.eval()


def transformer():
    torch.manual_seed(0)
    return timm.models.VisionTransformer(SIZE, 8, num_classes=2, embed_dim=16, depth=2, num_heads=2).eval()


def graph_of(net, folder, free=(), **options):
    path = write_onnx(folder / "m.onnx", net, torch.zeros(1, 3, SIZE, SIZE), free, **options)
    return Classifier.from_onnx(path, classes=["a", "b"], normalise="unit", device="cpu")


def kernels(graph):
    return {t.name: onnx.numpy_helper.to_array(t) for t in graph.graph.initializer if not t.name.startswith("xaigate.")}


@pytest.mark.parametrize("build", [deep_net, transformer])
@pytest.mark.parametrize("folded", [True, False])
def test_outputs_stay_finite_and_as_varied_as_before(build, folded, tmp_path):
    model = graph_of(build(), tmp_path, () if folded else (0,), do_constant_folding=folded)
    randomiser = GraphRandomiser(model.graph, IMAGES)
    stages, spread = list(randomiser.stages), model.predict(IMAGES)[:, 1].std()
    assert stages == ["stem", "block1", "block2", "block3", "block4", "head"]
    for destroyed in (stages[:1], stages[:3], stages[-2:], stages):
        outputs = model.with_graph(randomiser.randomised(destroyed, seed=0)).predict(IMAGES)[:, 1]
        assert spread / 5 < outputs.std() < 5 * spread

    before, after = kernels(model.graph), kernels(randomiser.randomised(stages, seed=0))
    matrices = [name for name, values in before.items() if values.ndim in (2, 4)]
    assert matrices and not any(np.allclose(before[name], after[name]) for name in matrices)


def test_a_stage_is_drawn_alike_whatever_else_is_destroyed(tmp_path):
    model = graph_of(small_net(), tmp_path)
    randomiser, before = GraphRandomiser(model.graph, IMAGES), kernels(model.graph)
    stem, both = (kernels(randomiser.randomised(stages, seed=1)) for stages in (["stem"], ["stem", "head"]))
    (changed,) = [name for name in before if not np.array_equal(before[name], stem[name])]
    assert before[changed].shape == (8, 3, 3, 3)
    np.testing.assert_array_equal(stem[changed], both[changed])
    assert not np.array_equal(stem[changed], kernels(randomiser.randomised(["stem"], seed=2))[changed])


def status_of(model, explainer):
    cases = [Case(str(index), image, 1, index) for index, image in enumerate(IMAGES)]
    areas = {case.id: 300 for case in cases}
    return sanity_check(model, explainer, cases, range(len(cases)), IMAGES, SanitySettings(samples=150), areas).status


def test_lime_passes_and_an_edge_detector_fails(tmp_path):
    model = graph_of(small_net(), tmp_path, free=(0,))
    assert status_of(model, Lime(segmenter="grid", segments=16, fill="constant", fill_value=128)) == "pass"
    assert status_of(model, Edges()) == "fail"


def test_a_graph_with_nothing_to_randomise_is_inconclusive(tmp_path):
    model = graph_of(Wrapped(nn.Identity(), after=lambda images: images[:, :2].mean(dim=(2, 3)) - 2), tmp_path)
    assert status_of(model, Edges()) == "inconclusive"
