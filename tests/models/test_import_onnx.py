"""An imported graph gives the probabilities of the torch module that it was exported from."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from tests.foreign import Wrapped, from_nhwc, small_net, write_onnx
from xaigate import BadInput, Classifier

SIZE = 32
_rng = np.random.default_rng(0)
IMAGES = (_rng.random((5, SIZE, SIZE, 3)) * _rng.integers(30, 256, (5, 1, 1, 3))).astype(np.uint8)
UNIT = torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255
GREY = 0.299 * UNIT[:, :1] + 0.587 * UNIT[:, 1:2] + 0.114 * UNIT[:, 2:]
EXAMPLE = torch.zeros(2, 3, SIZE, SIZE)


def opened(path, classes=2, **described):
    return Classifier.from_onnx(path, classes=list("abc"[:classes]), device="cpu", **described)


def agrees(model, expected, tolerance=1e-5):
    assert expected.std(dim=0).min() > 3 * tolerance
    np.testing.assert_allclose(model.predict(IMAGES), expected.detach(), atol=tolerance)


@pytest.mark.parametrize("batch", [None, 1, 4])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("channels", [1, 3])
def test_batches_layouts_and_channels_are_inferred(batch, layout, channels, tmp_path):
    net, example = small_net(channels), torch.zeros(batch or 2, channels, SIZE, SIZE)
    exported = net
    if layout == "nhwc":
        exported, example = Wrapped(net, from_nhwc), example.permute(0, 2, 3, 1)
    path = write_onnx(tmp_path / "m.onnx", exported, example, free=() if batch else (0,))
    agrees(opened(path, mean=0.4, std=0.5), net(((UNIT if channels == 3 else GREY) - 0.4) / 0.5).softmax(1))


def both_classes(logit):
    return torch.cat([1 - logit.sigmoid(), logit.sigmoid()], dim=1)


@pytest.mark.parametrize(
    ("outputs", "ending", "described", "probabilities"),
    [
        (3, nn.Softmax(1), {}, nn.Softmax(1)),
        (3, nn.LogSoftmax(1), {}, nn.Softmax(1)),
        (3, lambda z: z.softmax(1)[..., None, None], {}, nn.Softmax(1)),
        (3, torch.sigmoid, {}, torch.sigmoid),
        (3, None, {"activation": "sigmoid"}, torch.sigmoid),
        (3, lambda z: z.exp() / z.exp().sum(1, keepdim=True), {"output": "probabilities"}, nn.Softmax(1)),
        (3, lambda z: (z.softmax(1), z.argmax(1)), {"output_name": "scores"}, nn.Softmax(1)),
        (1, None, {}, both_classes),
        (1, lambda z: z.sigmoid().squeeze(1), {}, both_classes),
        (1, lambda z: 1 / (1 + (-z).exp()), {"output": "probabilities"}, both_classes),
    ],
)
def test_logits_and_probabilities_are_told_apart(outputs, ending, described, probabilities, tmp_path):
    net = small_net(outputs=outputs)
    path = write_onnx(tmp_path / "m.onnx", Wrapped(net, after=ending), EXAMPLE, output_names=["scores"])
    agrees(opened(path, max(outputs, 2), normalise="unit", **described), probabilities(net(UNIT)))


def test_a_confident_models_small_changes_survive_its_softmax(tmp_path):
    net = Wrapped(small_net(), after=lambda z: z + torch.tensor([0.0, 25.0]))
    path = write_onnx(tmp_path / "m.onnx", Wrapped(net, after=nn.Softmax(1)), EXAMPLE)
    doubt = 1 - opened(path, normalise="unit").predict(IMAGES)[:, 1]
    np.testing.assert_allclose(doubt, net(UNIT).double().softmax(1)[:, 0].detach(), rtol=1e-2)


def test_uint8_half_precision_and_bgr_inputs(tmp_path):
    net = small_net()
    path = write_onnx(tmp_path / "u.onnx", Wrapped(net, lambda x: x.float() / 255), EXAMPLE.byte())
    agrees(opened(path), net(UNIT).softmax(1))
    agrees(opened(path, colour="bgr"), net(UNIT.flip(1)).softmax(1))
    path = write_onnx(tmp_path / "h.onnx", small_net().half(), EXAMPLE.half())
    agrees(opened(path, normalise="symmetric"), net(2 * UNIT - 1).softmax(1), tolerance=2e-3)


def test_imagenet_normalisation_is_assumed_aloud(tmp_path, capsys):
    net = small_net()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    agrees(opened(write_onnx(tmp_path / "m.onnx", net, EXAMPLE)), net((UNIT - mean) / std).softmax(1))
    assert "Assumed: ImageNet normalisation" in capsys.readouterr().err


def test_weights_in_other_files_are_read_only_from_the_graphs_folder(tmp_path):
    net, path = small_net(), tmp_path / "model" / "m.onnx"
    path.parent.mkdir()
    graph = onnx.load(write_onnx(path, net, EXAMPLE))
    onnx.save(graph, path, save_as_external_data=True, location="m.data")
    agrees(opened(path, normalise="unit"), net(UNIT).softmax(1))
    with pytest.raises(BadInput, match="keeps weights in other files"):
        Classifier.load(path)

    (path.parent / "m.data").rename(tmp_path / "m.data")
    for location in ("m.data", "../m.data", str(tmp_path / "m.data")):
        for entry in (entry for tensor in graph.graph.initializer for entry in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        path.write_bytes(graph.SerializeToString())
        with pytest.raises(BadInput, match="inside its folder"):
            opened(path, normalise="unit")


@pytest.mark.parametrize(
    ("net", "shape", "free", "described", "message"),
    [
        (small_net(), (2, 3, 32, 32), (0,), {"classes": 0}, r"Give classes=\[a,b\]"),
        (small_net(), (2, 3, 32, 32), (0,), {"classes": 3}, "2 output.*3 classes"),
        (small_net(), (2, 3, 32, 32), (0, 2, 3), {}, "such as size=224"),
        (small_net(), (2, 3, 32, 32), (0,), {"size": 64}, "contradicts size=64"),
        (small_net(), (2, 3, 32, 48), (0,), {}, "square images"),
        (small_net(), (2, 3, 32, 32), (0, 1, 2, 3), {"size": 32}, "Give layout="),
        (small_net(), (2, 3, 32, 32), (0, 1), {"layout": "nchw"}, "Give colour="),
        (small_net(), (2, 3, 32, 32), (0,), {"mean": 124, "std": 58}, "Divide 0-255 values by 255"),
        (small_net(), (2, 3, 32, 32), (0,), {"model": "resnet18"}, "Not for an ONNX file: model"),
        (small_net(), (2, 3, 32, 32), (0,), {"normalise": "imagnet"}, "Did you mean 'imagenet'"),
        (small_net(1), (2, 1, 32, 32), (0,), {}, "Give normalise="),
        (small_net(4), (2, 4, 32, 32), (0,), {"layout": "nchw"}, "4 channels"),
        (Wrapped(small_net(), after=lambda z: z.softmax(1) * 0.999), (2, 3, 32, 32), (0,), {}, "Give output="),
        (Wrapped(small_net(), after=nn.Softmax(1)), (2, 3, 32, 32), (0,), {"output": "logits"}, "ends in Softmax"),
        (Wrapped(small_net(), after=lambda z: (z, -z)), (2, 3, 32, 32), (0,), {}, "output_name="),
        (Wrapped(small_net(), after=lambda z: z.view(1, 2)), (1, 3, 32, 32), (0,), {}, "give batch=1"),
        (Wrapped(small_net(), after=lambda z: z - z.mean(0)), (2, 3, 32, 32), (0,), {}, "evaluation mode"),
        (nn.Conv2d(3, 2, 3), (2, 3, 32, 32), (0,), {}, "not a row of class scores"),
    ],
)
def test_what_cannot_be_inferred_or_fed_is_named(net, shape, free, described, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        opened(write_onnx(tmp_path / "m.onnx", net, torch.zeros(shape), free), **described)


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_graph_is_refused(content, tmp_path):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(BadInput, match="not a readable ONNX file"):
        opened(tmp_path / "m.onnx")
