"""A transformer's head reads only the first token, so its last layers need not compute the others."""

from collections import defaultdict
from math import prod

import numpy as np
import onnx
from onnx import helper

from xaigate.models.graph import OWN
from xaigate.models.stepwise import values_read
from xaigate.scoring.nodes import attributes, in_model_like

ELEMENTWISE = ("Add", "Sub", "Mul", "Div", "Erf", "Gelu", "Relu", "Sigmoid", "Tanh", "Identity")
FIRST = f"{OWN}first_token"
MOST_IN_A_SHAPE = 8  # larger tensors are weights, whose values shape inference does not need


def first_token_only(model: onnx.ModelProto) -> onnx.ModelProto:
    nodes = list(model.graph.node)
    if not any(node.op_type == "LayerNormalization" for node in nodes):
        return model
    ranks = _ranks(model)
    narrow = _read_at_first_token(model.graph, ranks)
    if not narrow:
        return model
    rewritten = onnx.ModelProto()
    rewritten.CopyFrom(model)
    graph = rewritten.graph
    del graph.node[:], graph.value_info[:]
    graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(1, np.int64), FIRST))
    for node in nodes:
        inputs = list(node.input)
        for place, name in enumerate(node.input):
            if node.output[0] in narrow and ranks.get(name) == 3 and name not in narrow:
                inputs[place] = f"{FIRST}{len(graph.node)}"
                graph.node.append(helper.make_node("Gather", [name, FIRST], [inputs[place]], axis=1))
        graph.node.append(node)
        graph.node[-1].input[:] = inputs
    return rewritten


def _read_at_first_token(graph: onnx.GraphProto, ranks: dict[str, int]) -> set[str]:
    """The N×tokens×channels values that are made token by token, and of which nothing reads another token."""
    readers = defaultdict(list)
    for node in graph.node:
        for name in values_read([node]):
            readers[name].append(node)
    constants = {node.output[0]: attributes(node).get("value") for node in graph.node if node.op_type == "Constant"}
    constants |= {tensor.name: tensor for tensor in graph.initializer}

    def takes_first(node: onnx.NodeProto) -> bool:
        index = constants.get(node.input[1]) if node.op_type == "Gather" and attributes(node) == {"axis": 1} else None
        return index is not None and not onnx.numpy_helper.to_array(index).any()

    narrow: set[str] = set()
    for node in reversed(graph.node):
        name = node.output[0]
        only_first = readers[name] and all(
            reader.output[0] in narrow or takes_first(reader) for reader in readers[name]
        )
        if only_first and _is_by_token(node, [ranks.get(value) for value in node.input]):
            narrow.add(name)
    return narrow


def _is_by_token(node: onnx.NodeProto, ranks: list[int | None]) -> bool:
    if node.domain not in ("", "ai.onnx") or len(node.output) > 1 or 3 not in ranks:
        return False
    if node.op_type == "MatMul":
        return ranks == [3, 2]
    by_channel = node.op_type == "LayerNormalization" and attributes(node).get("axis", -1) in (-1, 2)
    return (by_channel or node.op_type in ELEMENTWISE) and set(ranks) <= {0, 1, 3}


def _ranks(model: onnx.ModelProto) -> dict[str, int]:
    graph = model.graph
    small = [tensor for tensor in graph.initializer if prod(tensor.dims) <= MOST_IN_A_SHAPE]
    weights = [
        helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims) for tensor in graph.initializer
    ]
    bare = helper.make_graph(graph.node, "bare", [graph.input[0], *weights], graph.output, small)
    inferred = onnx.shape_inference.infer_shapes(in_model_like(model, bare), data_prop=True).graph
    kinds = {value.name: value.type.tensor_type for value in (*inferred.input, *inferred.value_info)}
    return {name: len(kind.shape.dim) for name, kind in kinds.items() if kind.HasField("shape")}
