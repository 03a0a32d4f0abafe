"""What the scorer expects of an ONNX graph: float32 pixels in 0–255, N×3×H×W, in; N×classes out."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import numpy as np
import onnx

from xaigate.data.settings import Preprocessing
from xaigate.errors import require

INPUT, OUTPUT, BATCH = "pixels", "logits", "batch"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
METADATA_KEY = "xaigate"
Activation = Literal["softmax", "sigmoid"]


@dataclass(frozen=True)
class Signature:
    """How to feed a graph and how to read its output."""

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    activation: Activation = "softmax"
    threshold: float | None = None  # two classes: predict the second from this probability up

    def __post_init__(self) -> None:
        require(len(set(self.classes)) == len(self.classes) > 1, "A classifier needs two or more distinct classes.")

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        preprocessing = {key: tuple(v) if isinstance(v, list) else v for key, v in stored["preprocessing"].items()}
        return cls(tuple(stored["classes"]), Preprocessing(**preprocessing), stored["activation"], stored["threshold"])  # type: ignore[arg-type]


def activate(logits: np.ndarray, activation: Activation) -> np.ndarray:
    """Probabilities in float64, where a confident model's small changes are not rounded away."""
    logits = logits.astype(np.float64)
    with np.errstate(invalid="ignore"):
        if activation == "sigmoid":
            return np.exp(-np.logaddexp(0, -logits))
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def fixed_batch(graph: onnx.ModelProto) -> int | None:
    """The only batch size that the graph takes, if it takes only one."""
    return graph.graph.input[0].type.tensor_type.shape.dim[0].dim_value or None


def sign(graph: onnx.ModelProto, signature: Signature) -> None:
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(asdict(signature))})


def signature_of(graph: onnx.ModelProto) -> Signature | None:
    stored = [entry.value for entry in graph.metadata_props if entry.key == METADATA_KEY]
    return Signature.from_json(json.loads(stored[0])) if stored else None


def feed_pixels(graph: onnx.ModelProto, size: int, mean: Sequence[float], std: Sequence[float]) -> None:
    """Put the normalisation in front of a graph from elsewhere, which expects it done."""
    weights = {tensor.name for tensor in graph.graph.initializer}
    inputs = [entry for entry in graph.graph.input if entry.name not in weights]
    require(len(inputs) == len(graph.graph.output) == 1, "The ONNX graph must have one input and one output.")
    tensor = inputs[0].type.tensor_type
    shape = [dim.dim_value or None for dim in tensor.shape.dim]
    require(
        tensor.elem_type == onnx.TensorProto.FLOAT
        and len(shape) == 4
        and all(got in (None, wanted) for got, wanted in zip(shape, (None, 3, size, size), strict=True)),
        f"The ONNX graph must take float32 of shape (any batch, 3, {size}, {size}); it takes {tuple(shape)}.",
    )
    for name, values in (("xaigate.mean", mean), ("xaigate.std", std)):
        scaled = 255 * np.array(values, dtype=np.float32).reshape(1, 3, 1, 1)
        graph.graph.initializer.append(onnx.numpy_helper.from_array(scaled, name))
    graph.graph.node.insert(0, onnx.helper.make_node("Div", ["xaigate.centred", "xaigate.std"], [inputs[0].name]))
    graph.graph.node.insert(0, onnx.helper.make_node("Sub", ["xaigate.pixels", "xaigate.mean"], ["xaigate.centred"]))
    del graph.graph.input[:]
    graph.graph.input.append(
        onnx.helper.make_tensor_value_info("xaigate.pixels", onnx.TensorProto.FLOAT, [BATCH, 3, size, size])
    )
