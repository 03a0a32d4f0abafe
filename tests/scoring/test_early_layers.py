"""Tables of early layers against torch on the composed images."""

import numpy as np
import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from tests.stock import torch_predictor
from xaigate import Classifier
from xaigate.explainers.segments import grid_segments
from xaigate.scoring import cpu
from xaigate.scoring.early import tables
from xaigate.scoring.nodes import pooling_first

CLASSES = ["a", "b", "c"]


@pytest.fixture(scope="module", autouse=True)
def cuts():
    """Small networks never repay tables, so here tables cost nothing. Lists the layer at which each job was cut."""
    seen, fill = [], tables.EarlyLayers.fill
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "LEAST_SAVING", -1e9)
        patch.setattr(tables, "FLOPS_TO_WRITE_A_FLOAT", 0)
        patch.setattr(tables.EarlyLayers, "fill", lambda *call: seen.append(list(call[2])[-1]) or fill(*call))
        yield seen


def check(net, size, regions, samples=60):
    rng = np.random.default_rng(0)
    for norm in (layer for layer in net.modules() if isinstance(layer, nn.BatchNorm2d)):
        for tensor in (norm.weight, norm.running_var):
            tensor.data.uniform_(0.5, 1.5)
        for tensor in (norm.bias, norm.running_mean):
            tensor.data.normal_(0, 0.3)
    image, fill = rng.integers(0, 256, (2, size, size, 3), dtype=np.uint8)
    keep = rng.random((samples, regions.max() + 1)) < 0.5
    model = Classifier.from_torch(net.eval(), classes=CLASSES, size=size, device="cpu")
    expected = torch_predictor(net)(np.where(keep[:, np.atleast_3d(regions)], image, fill))
    np.testing.assert_allclose(np.log(model.score(image, fill, regions, keep)), np.log(expected), atol=1e-4, rtol=1e-5)
    return model


def headed(*layers):
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.LazyLinear(3))


def materialised(net, size):
    torch.manual_seed(0)
    net.eval()(torch.zeros(1, 3, size, size))
    return net


@pytest.mark.parametrize(("name", "side"), [("densenetblur121d", 24), ("densenet121", 12), ("resnet10t", 24)])
def test_real_architectures(name, side, cuts):
    torch.manual_seed(0)
    options = {"block_config": (2, 2, 1, 1)} if name.startswith("dense") else {}
    net = timm.create_model(name, num_classes=3, **options)
    cuts.clear()
    check(net, 96, grid_segments(np.zeros((96, 96)), 9), samples=200)
    assert cuts[0].side <= 2 * side


@st.composite
def windowed(draw):
    kernel, stride = draw(st.integers(1, 4)), draw(st.integers(1, 2))
    padding = draw(st.integers(0, kernel // 2))
    return draw(
        st.sampled_from(
            [
                lambda: nn.LazyConv2d(5, kernel, stride, padding),
                lambda: nn.LazyConv2d(4, (kernel, 3), 1, "same" if kernel % 2 else 1, bias=False),
                lambda: nn.MaxPool2d(kernel, stride, padding),
                lambda: nn.AvgPool2d(kernel, stride, padding),
                lambda: nn.AvgPool2d(kernel, stride, padding, count_include_pad=False),
                lambda: nn.MaxPool2d(3, 2, ceil_mode=True),
                lambda: nn.LazyConv2d(4, 3, dilation=2, padding=2),
                nn.LazyBatchNorm2d,
                nn.SiLU,
                nn.Hardswish,
            ]
        )
    )()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(windowed(), min_size=1, max_size=3), st.integers(37, 44), st.booleans())
def test_any_geometry(cuts, layers, size, by_channel):
    net = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), *layers, nn.LazyConv2d(3, 1), nn.Tanh())
    net = nn.Sequential(net, nn.Flatten(), nn.LazyLinear(3))
    regions = grid_segments(np.zeros((size, size)), 9)
    cuts.clear()
    check(materialised(net, size), size, np.dstack([regions, regions, regions + 9]) if by_channel else regions)
    assert cuts


def test_many_regions_and_several_tables(cuts, monkeypatch):
    monkeypatch.setattr(cpu, "MOST_TO_A_TABLE", 150)
    net = headed(nn.Conv2d(3, 8, 5, 2, 2), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1))
    cuts.clear()
    check(materialised(net, 96), 96, grid_segments(np.zeros((96, 96)), 144), samples=400)
    assert len(cuts) == 3


def test_speckled_regions_get_no_deep_table(cuts):
    net = headed(nn.Conv2d(3, 8, 9, padding=4), nn.ReLU())
    cuts.clear()
    check(materialised(net, 32), 32, np.random.default_rng(0).integers(0, 200, (32, 32)))
    assert not any(cut.channels == 8 for cut in cuts)


def test_an_average_moves_ahead_of_a_pointwise_convolution():
    net = headed(nn.Conv2d(3, 8, 1), nn.AvgPool2d(2), nn.Conv2d(8, 8, 1), nn.AvgPool2d(3, 1, 1))
    model = check(materialised(net, 32), 32, grid_segments(np.zeros((32, 32)), 4))
    order = [node.op_type for node in pooling_first(model.graph).graph.node if node.op_type in ("Conv", "AveragePool")]
    assert order[:4] == ["AveragePool", "Conv", "Conv", "AveragePool"]  # padding would lose part of the bias


@pytest.mark.parametrize("dynamo", [False, True])
def test_a_foreign_graph_with_a_fixed_batch(cuts, tmp_path, dynamo):
    net = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.Conv2d(4, 4, 3, 2, 1), nn.Flatten(), nn.Linear(256, 3))
    torch.onnx.export(net.eval(), (torch.zeros(4, 3, 32, 32),), tmp_path / "net.onnx", dynamo=dynamo)
    model = Classifier.from_onnx(tmp_path / "net.onnx", classes=CLASSES, device="cpu")
    rng, regions = np.random.default_rng(0), grid_segments(np.zeros((32, 32)), 9)
    (image, fill), keep = rng.integers(0, 256, (2, 32, 32, 3), dtype=np.uint8), rng.random((63, 9)) < 0.5
    cuts.clear()
    expected = torch_predictor(net)(np.where(keep[:, regions, None], image, fill))
    np.testing.assert_allclose(model.score(image, fill, regions, keep), expected, atol=1e-5)
    assert cuts[0].channels == 4


def test_every_cut_shares_the_piece_that_holds_most_weights(cuts, monkeypatch):
    opened, session = [], cpu.Exact
    monkeypatch.setattr(cpu, "Exact", lambda graph: opened.append(graph.ByteSize()) or session(graph))
    torch.manual_seed(0)
    cuts.clear()
    model = check(timm.create_model("resnet10t", num_classes=3), 96, grid_segments(np.zeros((96, 96)), 4))
    image, regions = np.zeros((96, 96, 3), np.uint8), grid_segments(np.zeros((96, 96)), 144)
    model.score(image, image + 9, regions, np.random.default_rng(0).random((100, 144)) < 0.5)
    assert len(set(cuts)) == 2 and sum(size > model.graph.ByteSize() / 2 for size in opened) == 1
