import numpy as np
import onnxruntime
import torch

from tests.stock import relative_l2
from xaigate.models.export import export
from xaigate.models.network import Network
from xaigate.scoring.half import in_half_precision


def test_a_variance_below_half_precision_survives():
    torch.manual_seed(0)
    nn = torch.nn
    layers = [nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4, eps=1e-12, momentum=1), nn.ReLU(), nn.Conv2d(4, 4, 3)]
    network = Network(
        nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)), (0.5,) * 3, (0.2,) * 3
    )
    pixels = torch.rand(4, 3, 16, 16) * 255
    with torch.no_grad():
        layers[0].weight *= 1e-4
        network(pixels)
        expected = network.eval()(pixels).numpy()
    assert layers[1].running_var.max() < np.finfo(np.float16).smallest_subnormal
    graph = in_half_precision(export(network, 16))
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    assert relative_l2(session.run(None, {"pixels": pixels.numpy()})[0], expected) < 0.002
