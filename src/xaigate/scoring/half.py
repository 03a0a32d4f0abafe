"""An ONNX graph in half precision, with the parts that rounding hurts most kept in fp32."""

import copy
import warnings

import numpy as np
import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

from xaigate.scoring.nodes import affine, attributes

HEAVY = ("Conv", "MatMul")


def in_half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """Input and output stay float32, and so do the normalisation before the first heavy layer and the pooled head."""
    model = copy.deepcopy(model)
    nodes = list(model.graph.node)
    for number, node in enumerate(nodes):
        node.name = f"node{number}"
        if node.op_type == "BatchNormalization":
            _fold_statistics(node, model.graph)
    heavy = [number for number, node in enumerate(nodes) if node.op_type in HEAVY] or [0]
    pooled = (
        n for n in range(heavy[-1], len(nodes)) if nodes[n].op_type in ("GlobalAveragePool", "ReduceMean", "Gemm")
    )
    exact = [node.name for node in (*nodes[: heavy[0]], *nodes[next(pooled, len(nodes)) :])]
    # ONNX Runtime sorts the nodes itself, so the casts that this appends may stay where they are.
    with warnings.catch_warnings(action="ignore"):
        return convert_float_to_float16(model, keep_io_types=True, node_block_list=exact)


def _fold_statistics(norm: onnx.NodeProto, graph: onnx.GraphProto) -> None:
    """Into the scale and shift, while still in fp32: half precision cannot hold a nearly dead channel's variance."""
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.name in norm.input}
    if not all(name in stored for name in norm.input[1:]):
        return
    scale, shift = affine(norm, {name: onnx.numpy_helper.to_array(tensor) for name, tensor in stored.items()})
    unit_variance = (1 + attributes(norm).get("epsilon", 1e-5)) ** 0.5
    folded = (scale * unit_variance, shift, np.zeros_like(scale), np.ones_like(scale))
    for position, values in enumerate(folded, 1):
        norm.input[position] = f"{norm.name}.{position}"
        graph.initializer.append(onnx.numpy_helper.from_array(values, norm.input[position]))
