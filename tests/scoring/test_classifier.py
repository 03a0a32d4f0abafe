"""On every device that is at hand."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.devices import DEVICES, needs_gpu
from tests.stock import relative_l2, torch_predictor
from xaigate import BadInput, Classifier, Lime

SIZE = 32


def network(gain=1.0):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 30 * 30, 3))
    with torch.no_grad():
        net[0].weight *= gain
        net[4].weight /= gain
    return net.eval()


def noise(*shape):
    return np.random.default_rng(len(shape)).integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture(scope="module", params=DEVICES)
def model(request):
    return Classifier.from_torch(network(), classes=list("abc"), size=SIZE, device=request.param, precision="fp32")


@pytest.mark.parametrize("count", [1, 51, 801])
@pytest.mark.parametrize("shape", [(SIZE, SIZE), (SIZE, SIZE, 3)])
def test_perturbations_equal_torch_on_images_composed_by_hand(model, count, shape):
    rng = np.random.default_rng(count)
    image, fill = noise(2, SIZE, SIZE, 3)
    regions, keep = rng.integers(0, 20, shape), rng.random((count, 20)) < 0.5
    keep[-1] = keep[0]
    composed = np.where(keep[:, np.atleast_3d(regions)], image, fill)
    expected = torch_predictor(network())(composed)
    assert np.abs(model.score(image, fill, regions, keep) - expected).max() < 1e-5
    assert np.abs(model.predict(composed) - expected).max() < 1e-5


@pytest.mark.parametrize("images", [noise(1, 16, 16, 3), noise(SIZE, SIZE, 3), noise(1, SIZE, SIZE, 3) / 255])
def test_images_of_another_shape_or_type_are_refused(model, images):
    with pytest.raises(BadInput, match=r"uint8 images of shape \(32, 32, 3\)"):
        model.predict(images)


def test_the_wrong_number_of_classes_is_refused():
    with pytest.raises(BadInput, match="2 classes"):
        Classifier.from_torch(network(), classes=["a", "b"], size=SIZE)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_cuda_is_an_error_and_auto_is_the_cpu():
    with pytest.raises(BadInput, match="no working GPU"):
        Classifier.from_torch(network(), classes=list("abc"), size=SIZE, device="cuda")
    assert Classifier.from_torch(network(), classes=list("abc"), size=SIZE).provider == "CPUExecutionProvider"


@needs_gpu
@pytest.mark.parametrize(("gain", "precision"), [(1.0, "fp16"), (1e5, "fp32")])
def test_half_precision_is_taken_only_where_it_does_no_harm(gain, precision):
    auto, exact = (
        Classifier.from_torch(network(gain), classes=list("abc"), size=SIZE, device="cuda", precision=asked)
        for asked in ("auto", "fp32")
    )
    lime, image = Lime(kernel_size=1), noise(SIZE, SIZE, 3)
    assert relative_l2(lime.explain(auto, image, 0).weights, lime.explain(exact, image, 0).weights) < 0.02
    assert (auto.provider, auto.precision) == ("CUDAExecutionProvider", precision)
