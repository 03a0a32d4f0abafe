"""What the scorer expects of an ONNX graph: float32 pixels in 0–255, N×3×H×W, in; N×classes out."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, DTypeLike
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from xaigate.data.settings import Preprocessing
from xaigate.errors import BadInput, require
from xaigate.stats.decisions import answered, decide

INPUT, OUTPUT, BATCH = "pixels", "logits", "batch"
OWN = "xaigate."  # starts the name of every value that xaigate adds to a graph
MOST_BYTES = 2_000_000_000  # a graph is one protobuf message
METADATA_KEY = "xaigate"
UNKNOWN = "unknown"
Activation = Literal["softmax", "sigmoid"]


@dataclass(frozen=True)
class Signature:
    """How to feed a graph and how to read its output."""

    classes: tuple[str, ...]
    preprocessing: Preprocessing
    activation: Activation = "softmax"
    threshold: float | None = None  # two classes: predict the second from this probability up
    unknown_below: float | None = None  # the answer is UNKNOWN where the predicted class has a lower probability

    def __post_init__(self) -> None:
        require(len(set(self.classes)) == len(self.classes) > 1, "A classifier needs two or more distinct classes.")

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        strange = [
            key
            for part, kind in ((stored, cls), (stored["preprocessing"], Preprocessing))
            for key in part.keys() - {field.name for field in fields(kind)}
        ]
        require(
            not strange, f"The model's description holds {sorted(strange)}, unknown to this xaigate. Upgrade xaigate."
        )
        preprocessing = {key: tuple(v) if isinstance(v, list) else v for key, v in stored["preprocessing"].items()}
        decision = stored["activation"], stored["threshold"], stored.get("unknown_below")
        return cls(tuple(stored["classes"]), Preprocessing(**preprocessing), *decision)  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self) | {"preprocessing": self.preprocessing.to_json()}
        return {name: value for name, value in stored.items() if name != "unknown_below" or value is not None}

    def answers(self, probabilities: ArrayLike) -> list[str]:
        """For N×classes probabilities: each image's predicted class, or UNKNOWN."""
        predicted = decide(probabilities, self.threshold)
        sure = answered(probabilities, predicted, self.unknown_below)
        return [self.classes[index] if known else UNKNOWN for index, known in zip(predicted, sure, strict=True)]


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
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(signature.to_json())})


def signature_of(graph: onnx.ModelProto) -> Signature | None:
    stored = [entry.value for entry in graph.metadata_props if entry.key == METADATA_KEY]
    return Signature.from_json(json.loads(stored[0])) if stored else None


def read_graph(path: Path, *, external_data: bool = False) -> onnx.ModelProto:
    """Weights in other files are read only on request, as no digest covers them, and only from the graph's folder."""
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False)
        require(graph.graph.node, f"{path} is not a readable ONNX file: it holds no graph.")
        outside = [tensor for tensor in graph.graph.initializer if uses_external_data(tensor)]
        require(
            not outside or external_data, f"{path} keeps weights in other files. Bring it in with `xaigate import`."
        )
        size = path.stat().st_size + sum(ExternalDataInfo(tensor).length or 0 for tensor in outside)
        require(size < MOST_BYTES, f"{path} holds {size / 1e9:.1f} GB; the limit is {MOST_BYTES / 1e9:.0f} GB.")
        if external_data:
            onnx.load_external_data_for_model(graph, str(path.parent))
    except (OSError, DecodeError) as error:
        raise BadInput(f"{path} is not a readable ONNX file: {error}") from error
    except onnx.checker.ValidationError as error:
        raise BadInput(f"The weights of {path} must be in files inside its folder: {error}") from error
    return graph


def constant(graph: onnx.GraphProto, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
    """Store `values` in the graph. Returns their name."""
    name = f"{OWN}constant{len(graph.initializer)}"
    graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
    return name


def append_node(graph: onnx.GraphProto, operator: str, *inputs: str, **attributes: Any) -> str:
    """Returns the name of its output."""
    name = f"{OWN}{operator}{len(graph.node)}"
    graph.node.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
    return name
