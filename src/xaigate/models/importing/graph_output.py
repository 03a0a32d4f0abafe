"""From whatever a graph from elsewhere gives to one logit for each class."""

import numpy as np
import onnx
from onnx import TensorProto

from xaigate.errors import BadInput, require, unknown
from xaigate.models.graph import BATCH, Activation, append_node, constant, fixed_batch
from xaigate.models.importing.settings import ImportSettings, check_outputs
from xaigate.models.stepwise import RUNTIME_ERRORS, cpu_session

RESHAPING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
PROBES, TOLERANCE = 3, 1e-2  # wide enough for a half-precision graph
LEAST_PROBABILITY = 1e-30


def give_logits(model: onnx.ModelProto, size: int, settings: ImportSettings) -> Activation:
    """Make `model`, which already takes pixels, give N×classes logits. Returns what turns them into probabilities."""
    graph, classes = model.graph, settings.named_classes
    value = _chosen_output(graph, settings.output_name)
    last = _maker(graph, value)
    value = append_node(graph, "Cast", value, to=TensorProto.FLOAT)
    _set_output(graph, value, None)
    seen = _probe(model, size)
    outputs = seen.shape[1]
    check_outputs(outputs, classes)
    value = append_node(graph, "Reshape", value, constant(graph, [-1, outputs], np.int64))

    in_range = bool(0 <= seen.min() <= seen.max() <= 1)
    adds_up = in_range and np.allclose(seen.sum(axis=1), 1, atol=TOLERANCE)
    found: Activation = "softmax" if adds_up else "sigmoid"
    if last is not None and last.op_type == found.capitalize():
        require(settings.output != "logits", f"The graph ends in {last.op_type}, so it does not give logits.")
        last.op_type = "Identity"  # a logarithm could not undo what float32 has rounded to 0 or 1
        del last.attribute[:]
    elif settings.output == "probabilities":
        require(in_range, f"output=probabilities, but the graph gives values from {seen.min():g} to {seen.max():g}.")
        value = _inverted(graph, value, found)
    else:
        require(
            settings.output or not in_range or _is_dense_layer(graph, last),
            "The graph's outputs lie between 0 and 1, and its last step does not show what they are. "
            "Give output=probabilities or output=logits.",
        )
        found = settings.activation or "softmax"

    if outputs == 1:
        # The softmax of (−z/2, z/2) is (1 − σ(z), σ(z)).
        value, found = append_node(graph, "Mul", value, constant(graph, [[-0.5, 0.5]])), "softmax"
    else:
        require(settings.activation in (None, found), f"activation={settings.activation}, but the graph has a {found}.")
    _set_output(graph, value, [fixed_batch(model) or BATCH, len(classes)])
    return found


def _chosen_output(graph: onnx.GraphProto, name: str | None) -> str:
    names = [entry.name for entry in graph.output]
    require(name or len(names) == 1, f"The graph has the outputs {names}. Name the class scores with output_name=.")
    if name and name not in names:
        raise unknown("output_name", name, names)
    return name or names[0]


def _set_output(graph: onnx.GraphProto, value: str, shape: list[int | str] | None) -> None:
    del graph.output[:]
    graph.output.append(onnx.helper.make_tensor_value_info(value, TensorProto.FLOAT, shape))


def _maker(graph: onnx.GraphProto, value: str) -> onnx.NodeProto | None:
    """The last node that changed the numbers in `value`."""
    node = next((node for node in graph.node if value in node.output), None)
    return _maker(graph, node.input[0]) if node is not None and node.op_type in RESHAPING else node


def _is_dense_layer(graph: onnx.GraphProto, node: onnx.NodeProto | None) -> bool:
    if node is not None and node.op_type == "Add":
        return any(_is_dense_layer(graph, _maker(graph, value)) for value in node.input)
    return node is not None and node.op_type in ("Gemm", "MatMul", "Conv")


def _inverted(graph: onnx.GraphProto, probabilities: str, activation: Activation) -> str:
    def log(value: str) -> str:
        return append_node(graph, "Log", append_node(graph, "Add", value, constant(graph, LEAST_PROBABILITY)))

    if activation == "softmax":
        return log(probabilities)
    rest = append_node(graph, "Sub", constant(graph, 1), probabilities)
    return append_node(graph, "Sub", log(probabilities), log(rest))


def _probe(model: onnx.ModelProto, size: int) -> np.ndarray:
    """Outputs for noise of several brightnesses, a row for each image."""
    batch = fixed_batch(model) or PROBES
    rng = np.random.default_rng(0)
    batches = rng.random((3, batch, 3, size, size), np.float32) * rng.integers(64, 256, (3, batch, 1, 1, 1), np.uint8)
    batches[1, 0] = batches[0, 0]
    one_at_a_time = "" if fixed_batch(model) else " If it takes only one image at a time, give batch=1."
    try:
        session = cpu_session(model)
        seen = np.array([session.run(None, {model.graph.input[0].name: pixels})[0] for pixels in batches])
    except RUNTIME_ERRORS as error:
        raise BadInput(f"ONNX Runtime cannot run the graph on {size} px images.{one_at_a_time}\n{error}") from error
    lengths = [length for length in seen.shape[1:] if length != 1]
    require(
        (batch == 1 and len(lengths) < 2) or (lengths[:1] == [batch] and len(lengths) < 3),
        f"For {batch} image(s) the graph gives the shape {seen.shape[1:]}, not a row of class scores for each."
        + one_at_a_time,
    )
    require(np.isfinite(seen).all(), "The graph gives NaN or infinity. Check its weights and the normalisation.")
    seen = seen.reshape(3, batch, -1)
    require(
        np.abs(seen[0, 0] - seen[1, 0]).max() <= TOLERANCE / 10 * (1 + np.abs(seen[0, 0]).max()),
        "The graph's answer for an image changes between calls or with its batch. "
        "Export it in evaluation mode or, if it is dynamically quantised, give batch=1.",
    )
    return seen.reshape(3 * batch, -1)
