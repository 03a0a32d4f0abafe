"""The gradient explainers against closed forms, and against Captum called by hand."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
from captum.attr import LayerGradCam
from torch import nn
from torchvision.models.resnet import BasicBlock

from xaigate import BadInput, Classifier, GradCam, GradientShap, GradientXInput, GuidedBackprop, IntegratedGradients

SIZE = 32
IMAGE = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), dtype=np.uint8)
NORMALISED = torch.tensor((IMAGE / 255 - 0.4) / 0.2).permute(2, 0, 1)[None].float().contiguous()


def classifier_of(net, classes=3):
    names = list("abc"[:classes])
    return Classifier.from_torch(net, classes=names, size=SIZE, mean=[0.4] * 3, std=[0.2] * 3, device="cpu")


def enlarged(cam):
    return nn.functional.interpolate(cam, (SIZE, SIZE), mode="bilinear")[0, 0].detach().numpy()


@pytest.fixture(scope="module")
def residual():
    """Frozen, with in-place ReLUs that are called twice."""
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 4, 4), nn.ReLU(inplace=True), BasicBlock(8, 8), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    net = nn.Sequential(*layers, nn.Linear(8, 3)).eval().requires_grad_(False)
    return net, classifier_of(net)


@pytest.fixture(scope="module")
def transformer():
    torch.manual_seed(0)
    net = timm.models.VisionTransformer(SIZE, 8, num_classes=3, embed_dim=16, depth=2, num_heads=2).eval()
    return net, classifier_of(net)


@pytest.mark.parametrize(
    ("explainer", "start", "tolerance"),
    [
        (GradientXInput(), 0.4, 1e-5),
        (IntegratedGradients(), 0.4, 1e-5),
        (IntegratedGradients(baseline="black"), 0.0, 1e-5),
        (GradientShap(2001), 0.5, 0.1),
    ],
)
def test_a_linear_model_gets_weight_times_distance_from_the_baseline(explainer, start, tolerance):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(3 * SIZE**2, 2))
    towards_second = (net[1].weight[1] - net[1].weight[0]).detach().view(3, SIZE, SIZE).permute(1, 2, 0).numpy()
    expected = (towards_second * (IMAGE / 255 - start) / 0.2).sum(axis=2)
    found = explainer.explain(classifier_of(net, 2), IMAGE, 1).attribution
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("network", ["residual", "transformer"])
def test_integrated_gradients_add_up_to_the_change_in_log_odds(network, request):
    _, model = request.getfixturevalue(network)
    shown, black = model.predict(np.stack([IMAGE, 0 * IMAGE]))[:, 2]
    found = IntegratedGradients(256, "black").explain(model, IMAGE, 2).attribution
    assert found.sum() == pytest.approx(np.log(shown / (1 - shown)) - np.log(black / (1 - black)), rel=0.02)


@pytest.mark.parametrize(("layer", "index"), [(None, 2), ("0", 0)])
def test_grad_cam_equals_captums(residual, layer, index):
    net, model = residual
    maps = [GradCam(layer, output="logit").explain(model, IMAGE, target).attribution for target in range(3)]
    for target, found in enumerate(maps):
        cam = LayerGradCam(net, net[index]).attribute(
            NORMALISED.clone().requires_grad_(), target, relu_attributions=True
        )
        np.testing.assert_allclose(found, enlarged(cam), atol=1e-7)
    assert np.max(maps) > 1e-4


def test_grad_cam_reads_a_transformers_patches_before_its_last_attention(transformer):
    net, model = transformer
    seen = []
    hook = net.blocks[-1].norm1.register_forward_hook(lambda layer, inputs, output: seen.append(output))
    (gradient,) = torch.autograd.grad(net(NORMALISED)[0, 1], seen)
    hook.remove()
    cam = (seen[0][0, 1:] @ gradient[0, 1:].mean(dim=0)).relu().view(1, 1, 4, 4)
    assert cam.max() > 0
    found = GradCam(output="logit").explain(model, IMAGE, 1).attribution
    np.testing.assert_allclose(found, enlarged(cam), atol=1e-3 * cam.max().item())


def test_guided_backprop_lets_only_positive_gradients_through(residual):
    class Guided(nn.Module):
        def forward(self, values):
            rectified = values.relu()
            rectified.register_hook(torch.relu)
            return rectified

    net, model = residual
    guided, inputs = copy.deepcopy(net), NORMALISED.clone().requires_grad_()
    guided[1] = guided[2].relu = Guided()
    (gradient,) = torch.autograd.grad(guided(inputs)[0, 1], inputs)
    found = GuidedBackprop(output="logit").explain(model, IMAGE, 1).attribution
    np.testing.assert_allclose(found, gradient.abs().sum(dim=1)[0] / (0.2 * 255), rtol=1e-4, atol=1e-12)


def test_threads_and_inference_mode_change_nothing(residual):
    _, model = residual
    explainers = [GuidedBackprop(), GradCam(), GradientShap(16), IntegratedGradients(8), GradientXInput(output="logit")]
    alone = [explainer.explain(model, IMAGE, 0).attribution for explainer in explainers]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(torch.inference_mode()(lambda e: e.explain(model, IMAGE, 0)), explainers * 4))
    np.testing.assert_allclose([found.attribution for found in together], alone * 4, atol=1e-8)
    assert model.network.body[1].inplace


def test_refusals(residual, transformer):
    with pytest.raises(BadInput, match=r"nn\.ReLU layers, and this network has none"):
        GuidedBackprop().explain(transformer[1], IMAGE)
    with pytest.raises(BadInput, match=r"Did you mean '2\.conv2'"):
        GradCam("2.conv22").explain(residual[1], IMAGE)
    with pytest.raises(BadInput, match="no layer with a feature map"):
        GradCam().explain(classifier_of(nn.Sequential(nn.Flatten(), nn.Linear(3 * SIZE**2, 3))), IMAGE)
