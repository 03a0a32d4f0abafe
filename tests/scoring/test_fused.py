"""The fused backend against torch in fp32. Without a GPU its kernel runs in Triton's interpreter."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.devices import needs_gpu
from tests.stock import relative_l2
from xaigate import BadInput, Classifier, Lime
from xaigate.models.export import export
from xaigate.models.network import Network, build_network
from xaigate.models.settings import ModelSettings
from xaigate.scoring.fused import Program
from xaigate.scoring.operations import Unsupported

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def small(kind):
    from timm.models import DenseNet, ResNet
    from timm.models.resnet import BasicBlock, Bottleneck

    return {
        "dense": lambda: DenseNet(growth_rate=12, block_config=(3, 2), num_classes=3),
        "basic": lambda: ResNet(BasicBlock, (1, 1, 1, 1), channels=(64, 72, 8, 8), num_classes=3, zero_init_last=False),
        "bottleneck": lambda: ResNet(
            Bottleneck, (2, 1, 1, 1), channels=(8, 40, 8, 8), num_classes=3, zero_init_last=False
        ),
    }[kind]()


def settled(network, pixels):
    """With BatchNorm layers that do something, and statistics that keep activations in range."""
    with torch.no_grad():
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1.0
                layer.weight.uniform_(0.5, 1.5)
                layer.bias.normal_(1, 0.3)
        network.train()(pixels)
    return network.eval()


def check(network, size):
    pixels = torch.rand(4, 3, size, size) * 255
    with torch.no_grad():
        expected = settled(network, pixels)(pixels)
    program = Program(export(network, size), DEVICE)
    program(pixels.flip(0).to(DEVICE))  # nothing may be left over from an earlier batch
    error = relative_l2(program(pixels.to(DEVICE)).cpu().numpy(), expected.numpy())
    # A deep random network magnifies rounding; there the yardstick is torch's own half precision.
    with torch.no_grad():
        in_half = network.to(DEVICE).half()(pixels.to(DEVICE).half()).float().cpu()
    assert error < max(0.01, relative_l2(in_half.numpy(), expected.numpy()))


@pytest.mark.parametrize("kind", ["dense", "basic", "bottleneck"])
def test_small_networks_equal_torch(kind):
    pytest.importorskip("triton")
    torch.manual_seed(0)
    check(Network(small(kind), (0.5,) * 3, (0.25,) * 3), 40)


@needs_gpu
@pytest.mark.parametrize("name", ["densenet121", "resnet50", "inception_v3"])
def test_whole_networks_equal_torch(name):
    torch.manual_seed(0)
    check(build_network(ModelSettings(name, "random"), 3, 160), 160)


def gelu_network():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.GELU(), nn.Flatten(), nn.Linear(4 * 30 * 30, 2))


def test_other_operators_are_left_to_onnx_runtime():
    with pytest.raises(Unsupported):
        Program(export(Network(gelu_network(), (0,) * 3, (1,) * 3), 32), DEVICE)


def test_the_fused_backend_is_refused_on_the_cpu():
    with pytest.raises(BadInput, match="needs a GPU"):
        Classifier.from_torch(gelu_network(), classes=["a", "b"], size=32, device="cpu", backend="fused")


@needs_gpu
def test_auto_fuses_only_a_large_job_that_it_can_run():
    torch.manual_seed(0)
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)
    dense = settled(small("dense"), torch.randn(8, 3, 32, 32))
    taken = []
    for net, classes, calls in ((dense, "abc", 1000), (dense, "abc", 10**6), (gelu_network(), "ab", 10**6)):
        model = Classifier.from_torch(net, classes=list(classes), size=32, device="cuda")
        model.expect(calls)
        Lime(kernel_size=1).explain(model, image, 0)
        taken.append(model.backend)
    assert taken == ["onnxruntime", "fused", "onnxruntime"]


@needs_gpu
def test_the_batch_is_halved_when_memory_runs_out():
    torch.manual_seed(0)
    image = np.random.default_rng(0).integers(0, 256, (224, 224, 3), dtype=np.uint8)
    dense = settled(small("dense"), torch.randn(8, 3, 224, 224))
    roomy, cramped = (Classifier.from_torch(dense, classes=list("abc"), backend="fused") for _ in range(2))
    lime = Lime(segmenter="grid", fill="constant")
    expected = lime.explain(roomy, image, 0).weights
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**29) / torch.cuda.mem_get_info()[1])
    try:
        assert relative_l2(lime.explain(cramped, image, 0).weights, expected) < 0.02
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert cramped._runner._most_at_once < 250
