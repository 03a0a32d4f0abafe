"""The fast path against the stock lime and shap packages on torch, in fp32."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage import data as photographs
from skimage.transform import resize
from torch import nn

import xaigate
from tests.devices import DEVICES
from tests.stock import chest_densenet, lime_weights, relative_l2, shap_values, torch_predictor

CLASSES = ["COVID-19", "Non-COVID", "Normal"]


def small_network():
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, stride=2, padding=1),
        nn.Tanh(),
        nn.Flatten(),
        nn.LazyLinear(3),
    )
    return net.eval()


def pair(size):
    net = small_network()
    net(torch.zeros(1, 3, size, size))
    model = xaigate.Classifier.from_torch(net, classes=CLASSES, size=size, device="cpu", precision="fp32")
    return model, torch_predictor(net)


def photograph(size):
    """A real colour micrograph that ships with scikit-image."""
    return (resize(photographs.immunohistochemistry(), (size, size)) * 255).astype(np.uint8)


@pytest.fixture(scope="module")
def small():
    return *pair(150), photograph(150)


@pytest.fixture(scope="module", params=DEVICES)
def chest(real_data, request):
    net = chest_densenet(real_data.parent / "models/densenet121-chest-xray.safetensors")
    model = xaigate.Classifier.from_torch(net, classes=CLASSES, size=224, device=request.param, precision="fp32")
    file = sorted(real_data.glob("covid_qu_ex/*/Test/COVID-19/images/*.png"))[0]
    return model, torch_predictor(net), xaigate.read_image(file, size=224)


def check_lime(model, predict, image, samples, features=None, selection="auto"):
    lime = xaigate.Lime(samples=samples, features=features, selection=selection, estimator="classic")
    found = lime.explain(model, image, target=0, seed=3)
    stock_selection = {"lasso": "lasso_path"}.get(selection, selection)
    weights, score, segments = lime_weights(predict, image, 0, 3, samples, features or 100000, stock_selection)
    assert np.array_equal(found.segments, segments)
    assert np.abs(found.weights - weights).max() < 1e-4
    assert relative_l2(found.weights, weights) < 1e-3
    assert found.fidelity == pytest.approx(score, abs=1e-4)
    assert np.array_equal(found.attribution, found.weights[segments])


def check_shap(model, predict, image, max_evals, width):
    shap = xaigate.Shap(max_evals=max_evals, width=width)
    found = shap.explain(model, image, target=0, seed=1).attribution
    assert relative_l2(found, shap_values(predict, image, 0, 1, max_evals, width)) < 1e-3
    whole, hidden = predict(np.stack([image, shap.fill(image)]))[:, 0]
    assert found.sum() == pytest.approx(whole - hidden, abs=1e-5)


@pytest.mark.parametrize(("features", "selection"), [(None, "auto"), (5, "auto"), (8, "auto"), (5, "lasso")])
def test_lime_equals_the_stock_package(small, features, selection):
    check_lime(*small, 300, features, selection)


@pytest.mark.parametrize(("max_evals", "width"), [(500, 50), (301, 7)])
def test_shap_equals_the_stock_package(small, max_evals, width):
    check_shap(*small, max_evals, width)


def test_shap_equals_the_stock_package_down_to_single_channels():
    check_shap(*pair(17), photograph(17), 8000, 2)


def test_lime_on_a_chest_xray(chest):
    check_lime(*chest, 100)


def test_shap_on_a_chest_xray(chest):
    check_shap(*chest, 100, 50)


@pytest.mark.parametrize(
    "explainer", [xaigate.Lime(samples=200, features=5, estimator="classic"), xaigate.Shap(max_evals=200)]
)
def test_the_reference_engine_gives_the_same_outputs(small, explainer):
    model, _, image = small
    fast = explainer.explain(model, image, target=1, seed=5)
    stock = replace(explainer, engine="reference").explain(model, image, target=1, seed=5)
    for name, value in vars(fast).items():
        if value is None:
            assert getattr(stock, name) is None
        else:
            np.testing.assert_allclose(getattr(stock, name), value, atol=1e-6, err_msg=name)


def test_a_constant_model_has_no_fidelity():
    net = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3))
    nn.init.zeros_(net[2].weight)
    model = xaigate.Classifier.from_torch(net, classes=CLASSES, size=150)
    found = xaigate.Lime(samples=100).explain(model, photograph(150))
    assert found.fidelity is None and found.fidelity_heldout is None


def test_standard_errors_match_the_spread_across_seeds(small):
    model, _, image = small
    repeats = [xaigate.Lime(samples=200, estimator="classic").explain(model, image, 0, seed) for seed in range(30)]
    spread = np.std([found.weights for found in repeats], axis=0, ddof=1)
    assert np.mean([found.stderr for found in repeats]) == pytest.approx(spread.mean(), rel=0.2)
