import argparse
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from xaigate import BadInput, Classifier
from xaigate.models.bundle import Bundle
from xaigate.models.importing.settings import ImportSettings
from xaigate.models.importing.weights_file import adapted_network

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), dtype=np.uint8)
PIXELS = torch.tensor(IMAGES).permute(0, 3, 1, 2).float()
TINY = "test_resnet"


def imported(path, **described):
    defaults = {"classes": ("a", "b"), "size": 32, "model": TINY, "normalise": "unit"}
    return adapted_network(path, ImportSettings(**defaults | described))


@pytest.fixture(scope="module")
def net():
    torch.manual_seed(0)
    return timm.create_model(TINY, num_classes=2).half().float().eval()


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


SAVED_AS = {
    "plain.pt": lambda weights: weights,
    "half.safetensors": lambda weights: {name: tensor.half() for name, tensor in weights.items()},
    "parallel_and_compiled.pth": lambda weights: prefixed("module._orig_mod.", weights),
    "lightning.ckpt": lambda weights: {
        "epoch": 3,
        "state_dict": prefixed("model.", weights) | {"criterion.weight": torch.ones(2)},
    },
    "script.pth.tar": lambda weights: {
        "model": weights,
        "args": argparse.Namespace(lr=0.1),
        "best": np.float64(0.9),
        "optimizer": torch.optim.Adam([torch.zeros(1)]).state_dict(),
    },
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_weights_load_as_people_save_them(name, net, tmp_path):
    (save_file if name.endswith(".safetensors") else torch.save)(SAVED_AS[name](net.state_dict()), tmp_path / name)
    torch.testing.assert_close(imported(tmp_path / name)[0](PIXELS), net(PIXELS / 255))


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_one_channel_and_one_logit_survive_the_bundle(library, tmp_path):
    torch.manual_seed(0)
    if library == "timm":
        name, net = TINY, timm.create_model(TINY, num_classes=1, in_chans=1)
    else:
        name, net = "mobilenet_v3_small", torchvision.models.mobilenet_v3_small(num_classes=1)
        net.features[0][0] = torch.nn.Conv2d(1, 16, 3, 2, 1, bias=False)
    for layer in net.modules():
        layer.momentum = 1.0
    net(PIXELS[:, :1] / 25.5 - 3)  # or BatchNorm's first statistics would flatten the output
    torch.save(net.eval().state_dict(), tmp_path / "w.pt")
    network, stock, signature, _ = imported(tmp_path / "w.pt", model=name, normalise=None, mean=0.3, std=0.1)
    Bundle(tmp_path / "bundle", signature, stock, None).write(network)
    model, grey = Classifier.load(tmp_path / "bundle", device="cpu"), IMAGES[..., [0, 0, 0]]
    expected = net((PIXELS[:, :1] / 255 - 0.3) / 0.1).sigmoid()[:, 0]
    np.testing.assert_allclose(model.predict(grey)[:, 1], expected.detach(), atol=1e-5)
    assert expected.std() > 1e-3
    assert stock.library == library
    assert model.check_against_weights(IMAGES) < 1e-5


def test_pickled_code_is_not_run(net, tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in (net, {"state_dict": net.state_dict(), "extra": Touching()}):
        torch.save(content, tmp_path / "w.pt")
        with pytest.raises(BadInput, match=r"pickled code.*state_dict\(\)"):
            imported(tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()


def test_one_of_several_state_dicts_is_chosen_by_name(net, tmp_path):
    zeros = {name: 0 * tensor for name, tensor in net.state_dict().items()}
    torch.save({"model": zeros, "ema": net.state_dict()}, tmp_path / "w.pt")
    with pytest.raises(BadInput, match=r"model, ema\. Choose one with key="):
        imported(tmp_path / "w.pt")
    torch.testing.assert_close(imported(tmp_path / "w.pt", key="ema")[0](PIXELS), net(PIXELS / 255))


@pytest.mark.parametrize(
    ("described", "message"),
    [
        ({"model": None}, "model=resnet18"),
        ({"model": "resnet81"}, "Did you mean 'resnet"),
        ({"model": "test_vit"}, "tensors are missing"),
        ({"size": None}, "size=224"),
        ({"classes": ("a", "b", "c")}, "2 output.*3 classes"),
        ({"normalise": None}, r"Give normalise=.*mean=\[0.5, 0.5, 0.5\]"),
        ({"layout": "nhwc"}, "Not for torch weights: layout"),
        ({"transform_input": True}, "and no others"),
    ],
)
def test_what_cannot_be_inferred_is_asked_for(described, message, net, tmp_path):
    torch.save(net.state_dict(), tmp_path / "w.pt")
    with pytest.raises(BadInput, match=message):
        imported(tmp_path / "w.pt", **described)


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
@pytest.mark.parametrize("kept", [0, 100, 20_000])
def test_a_file_cut_short_is_refused(name, kept, net, tmp_path):
    (torch.save if name == "w.pt" else save_file)(net.state_dict(), tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    with pytest.raises(BadInput, match="not a readable state dict"):
        imported(tmp_path / name)
