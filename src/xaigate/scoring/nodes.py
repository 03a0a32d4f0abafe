"""Reading and rewriting ONNX nodes, for every backend."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import onnx

from xaigate.models.stepwise import values_read


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def affine(norm: onnx.NodeProto, weights: Mapping[str, Any]) -> tuple[Any, Any]:
    """A BatchNormalization's scale and shift, as arrays or tensors like the `weights`."""
    gain, bias, mean, variance = (weights[name] for name in norm.input[1:])
    scale = gain / (variance + attributes(norm).get("epsilon", 1e-5)) ** 0.5
    return scale, bias - mean * scale


def pooling_first(model: onnx.ModelProto) -> onnx.ModelProto:
    """A 1×1 convolution and an average commute, and after the average there are fewer positions to convolve."""
    nodes = list(model.graph.node)
    readers = Counter([*values_read(nodes), *(output.name for output in model.graph.output)])
    swaps = [
        index
        for index, (first, second) in enumerate(pairwise(nodes))
        if (first.op_type, second.op_type, second.input[:1]) == ("Conv", "AveragePool", first.output[:1])
        and readers[first.output[0]] == 1
        and {*attributes(first).get("kernel_shape", [0]), *attributes(first).get("strides", [])} == {1}
        and not any(is_padded(node) for node in (first, second))
    ]
    if not swaps:
        return model
    rewritten = onnx.ModelProto()
    rewritten.CopyFrom(model)
    del rewritten.graph.value_info[:]
    for index in swaps:
        for place, source in ((index, index + 1), (index + 1, index)):
            node = rewritten.graph.node[place]
            node.CopyFrom(nodes[source])
            node.input[0], node.output[0] = nodes[place].input[0], nodes[place].output[0]
    return rewritten


def is_padded(node: onnx.NodeProto) -> bool:
    found = attributes(node)
    return any(found.get("pads", [])) or found.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID")


def in_model_like(model: onnx.ModelProto, graph: onnx.GraphProto) -> onnx.ModelProto:
    return onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version, functions=model.functions
    )
