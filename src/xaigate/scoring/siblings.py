"""Models that differ only from some layer on, such as the stages of the sanity check, scored as one graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from xaigate.models.graph import OUTPUT
from xaigate.scoring.nodes import in_model_like
from xaigate.scoring.perturbations import Perturbations, arrays_digest
from xaigate.scoring.sessions import PROVIDER

# Opening a graph takes about ten times its size in memory, and most weights lie in the layers that are not shared.
MOST_BYTES = 150_000_000


def can_merge(models: Sequence[onnx.ModelProto]) -> bool:
    """The branches of an If or a Loop read values by names that merging would change."""
    branches = any(option.HasField("g") for model in models for node in model.graph.node for option in node.attribute)
    sparse = any(model.graph.sparse_initializer for model in models)
    return not branches and not sparse and sum(model.ByteSize() for model in models) < MOST_BYTES


def merged(models: Sequence[onnx.ModelProto]) -> onnx.ModelProto:
    """All their logits side by side. Each value is named after how it is made, so equal ones fall together."""
    first = models[0]
    weights: dict[str, onnx.TensorProto] = {}
    nodes: dict[str, onnx.NodeProto] = {}
    outputs = []
    for model in models:
        names = {"": "", model.graph.input[0].name: first.graph.input[0].name}
        for tensor in model.graph.initializer:
            values = onnx.numpy_helper.to_array(tensor)
            name = names[tensor.name] = arrays_digest(values)
            if name not in weights:
                weights[name] = onnx.numpy_helper.from_array(values, name)
        for node in model.graph.node:
            made = helper.make_node(node.op_type, [names[name] for name in node.input], [], domain=node.domain)
            made.attribute.extend(node.attribute)
            key = arrays_digest(
                np.frombuffer(made.SerializeToString(), np.uint8), np.array([bool(n) for n in node.output])
            )
            names |= {name: f"{key}.{index}" for index, name in enumerate(node.output) if name}
            made.output.extend(names[name] for name in node.output)
            nodes.setdefault(key, made)
        outputs.append(names[model.graph.output[0].name])
    graph = helper.make_graph(
        [*nodes.values(), helper.make_node("Concat", outputs, [OUTPUT], axis=1)],
        "siblings",
        first.graph.input[:1],
        [helper.make_empty_tensor_value_info(OUTPUT)],
        list(weights.values()),
    )
    return in_model_like(first, graph)


@dataclass
class Sibling:
    """A runner for one of the merged models."""

    logits: Callable[[np.ndarray], np.ndarray]
    of_all: Callable[[Perturbations], np.ndarray]  # remembered, so the first to ask scores a job for the others
    columns: slice
    precision, backend, provider = "auto", "auto", PROVIDER

    def expect(self, calls: int) -> None: ...

    def perturbed_logits(self, job: Perturbations) -> np.ndarray:
        return self.of_all(job)[:, self.columns]
