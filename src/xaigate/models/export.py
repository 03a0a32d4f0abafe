"""From torch to an ONNX graph whose weights can be swapped by name."""

import io
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch

from xaigate.errors import Refused
from xaigate.models.graph import BATCH, INPUT, OUTPUT
from xaigate.models.network import Network, as_batch

LOGIT_TOLERANCE = 1e-3


def export(network: Network, size: int) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The tracing exporter is several times quicker than dynamo, embeds no source paths, and with these two
        # options neither folds BatchNorm nor merges equal tensors, so each weight keeps its own name.
        torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 3, size, size),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
            opset_version=18,
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {0: BATCH}, OUTPUT: {0: BATCH}},
        )
    graph = onnx.load_from_string(file.getvalue())
    del graph.graph.input[1:]  # weights listed as inputs could not be folded by the runtime
    return graph


def with_weights(graph: onnx.ModelProto, weights: Mapping[str, torch.Tensor]) -> onnx.ModelProto:
    swapped = onnx.ModelProto()
    swapped.CopyFrom(graph)
    for tensor in swapped.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights[tensor.name].numpy(), tensor.name))
    return swapped


def check_parity(network: Network, logits: np.ndarray, images: np.ndarray) -> float:
    """Hold a graph's `logits` for uint8 N×H×W×3 `images` to the network's. Returns the relative error."""
    with torch.inference_mode():
        expected = network.eval()(as_batch(images)).numpy()
    error = float(np.abs(logits - expected).max() / (1 + np.abs(expected).max()))
    if not error <= LOGIT_TOLERANCE:
        raise Refused(f"The ONNX graph and the torch weights disagree: logits differ by {error:.2g} of their scale.")
    return error
