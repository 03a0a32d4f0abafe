"""Run a graph a few nodes at a time, so that a layer's output can be seen and changed before the next one reads it."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

from xaigate.models.graph import fixed_batch

RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.NotImplemented,
    runtime.RuntimeException,
)


def cpu_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """For a few calls: quick to open, and silent, since its faults arrive as exceptions."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def values_read(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """Those in the branches of an If or a Loop too."""
    for node in nodes:
        yield from filter(None, node.input)
        for attribute in node.attribute:
            yield from values_read(attribute.g.node)


def run_stepwise(
    model: onnx.ModelProto,
    images: np.ndarray,
    stops: Collection[str],
    visit: Callable[[str, list[np.ndarray]], list[np.ndarray]],
) -> None:
    """Feed uint8 N×H×W×3 `images`. Each value in `stops` is replaced by what `visit` makes of its batches.

    All images advance together, even through a graph that takes one at a time.
    """
    batch = fixed_batch(model) or len(images)
    pixels = np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32)
    batches = np.resize(pixels, (-(-len(images) // batch), batch, *pixels.shape[1:]))
    live = {model.graph.input[0].name: list(batches)}
    nodes = list(model.graph.node)
    last_read = {name: index for index, node in enumerate(nodes) for name in values_read([node])}
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    start = 0
    for end, node in enumerate(nodes):
        if node.output[0] not in stops:
            continue
        piece, stop = nodes[start : end + 1], node.output[0]
        read = set(values_read(piece))
        fed = {name: live[name] for name in read & live.keys()}
        kept = [name for made in piece for name in made.output if name == stop or last_read.get(name, 0) > end]
        graph = helper.make_graph(
            piece,
            "piece",
            [_described(name, values[0]) for name, values in fed.items()],
            [helper.make_empty_tensor_value_info(name) for name in kept],
            [weights[name] for name in read & weights.keys()],
        )
        session = cpu_session(helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version))
        results = [session.run(kept, {name: fed[name][index] for name in fed}) for index in range(len(batches))]
        live = {name: values for name, values in live.items() if last_read.get(name, 0) > end}
        live |= {name: list(values) for name, values in zip(kept, zip(*results, strict=True), strict=True)}
        live[stop] = visit(stop, live[stop])
        start = end + 1


def _described(name: str, value: np.ndarray | list[np.ndarray]) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(value[0].dtype), None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)
