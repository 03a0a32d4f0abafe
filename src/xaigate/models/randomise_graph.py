"""Cascading randomisation of an ONNX graph that has no torch weights.

Exporters fold BatchNorm into the kernels, so there are no statistics to measure again, and redrawn kernels alone give
an output that is constant or overflows. Instead every layer from the first destroyed one on is followed by a scale and
shift for each channel, measured on real images, which does what recalibrating BatchNorm does for a torch network.
"""

import copy
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from xaigate.models.graph import OWN, constant
from xaigate.models.stages import in_stages, stage_seed
from xaigate.models.stepwise import run_stepwise, values_read

CHANNELS_FIRST, CHANNELS_LAST = ("Conv", "ConvTranspose", "BatchNormalization"), ("Gemm", "MatMul")
CALIBRATION_IMAGES = 8
LEAST_SPREAD = 1e-3  # of a channel, against its layer's: a dead channel is not blown up


@dataclass(frozen=True)
class _Layer:
    kernel: str | None  # None: a BatchNormalization, whose weights the scale and shift cancel
    channel_axis: int


class GraphRandomiser:
    def __init__(self, model: onnx.ModelProto, images: np.ndarray) -> None:
        self._model, self._images = model, images[:CALIBRATION_IMAGES]
        self._layers = _layers(model.graph)
        self.stages = in_stages([[name] for name, layer in self._layers.items() if layer.kernel])
        self._trained: dict[str, tuple[np.ndarray, np.ndarray]] = {}

        def measure(name: str, batches: list[np.ndarray]) -> list[np.ndarray]:
            self._trained[name] = _moments(batches, self._layers[name].channel_axis)
            return batches

        run_stepwise(model, self._images, self._layers, measure)

    def randomised(self, destroyed: Collection[str], seed: int) -> onnx.ModelProto:
        """A copy with the `destroyed` stages redrawn. For one seed, a stage's draw does not depend on the others."""
        model = copy.deepcopy(self._model)
        tensors = _stored_tensors(model.graph)
        starts = {names[0]: (index, stage) for index, (stage, names) in enumerate(self.stages.items())}
        wanted: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        rng = None
        for name, layer in self._layers.items():
            if name in starts:
                index, stage = starts[name]
                rng = np.random.default_rng(stage_seed(seed, index)) if stage in destroyed else None
            mean, spread = self._trained[name]
            if rng is not None:
                if layer.kernel:
                    _redraw(tensors[layer.kernel], rng)
                # The trained channels' means and spreads are learnt too, so only the layer's overall size is kept.
                wanted[name] = np.zeros_like(mean), np.full_like(spread, _size(spread))
            elif wanted:
                wanted[name] = mean, spread
        _correct(model, self._corrections(model, wanted))
        return model

    def _corrections(
        self, model: onnx.ModelProto, wanted: dict[str, tuple[np.ndarray, np.ndarray]]
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The scale and shift that give each layer's channels their wanted means and spreads."""
        corrections = {}

        def correct(name: str, batches: list[np.ndarray]) -> list[np.ndarray]:
            mean, spread = _moments(batches, self._layers[name].channel_axis)
            scale = wanted[name][1] / np.maximum(spread, LEAST_SPREAD * _size(spread) or 1)
            scale, shift = (part.astype(batches[0].dtype) for part in (scale, wanted[name][0] - scale * mean))
            corrections[name] = scale, shift
            return [batch * scale + shift for batch in batches]

        run_stepwise(model, self._images, wanted, correct)
        return corrections


def _stored_tensors(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    in_nodes = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    return in_nodes | {tensor.name: tensor for tensor in graph.initializer}


def _layers(graph: onnx.GraphProto) -> dict[str, _Layer]:
    """By the name of their output, input first."""
    # A kernel may be transposed, cast or dequantised on its way to its layer.
    stored_as = {name: name for name in _stored_tensors(graph)}
    layers = {}
    for node in graph.node:
        if node.input and all(name in stored_as for name in values_read([node])):
            stored_as |= dict.fromkeys(node.output, stored_as[node.input[0]])
        elif node.op_type in CHANNELS_FIRST + CHANNELS_LAST and not node.output[0].startswith(OWN):
            kernel = next((stored_as[name] for name in node.input[:2] if name in stored_as), None)
            if kernel:
                axis = 1 if node.op_type in CHANNELS_FIRST else -1
                layers[node.output[0]] = _Layer(None if node.op_type == "BatchNormalization" else kernel, axis)
    return layers


def _redraw(tensor: onnx.TensorProto, rng: np.random.Generator) -> None:
    values = numpy_helper.to_array(tensor)
    if values.dtype.kind == "f":
        drawn = rng.standard_normal(values.shape, np.float32) * _size(values)
    else:  # quantised: shuffling keeps to the range and the zero point
        drawn = rng.permutation(values.ravel()).reshape(values.shape)
    tensor.CopyFrom(numpy_helper.from_array(drawn.astype(values.dtype), tensor.name))


def _correct(model: onnx.ModelProto, corrections: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    graph, nodes = model.graph, []
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in corrections:
            scale, shift = (constant(graph, part, part.dtype) for part in corrections[name])
            node.output[0], scaled = f"{OWN}raw.{name}", f"{OWN}scaled.{name}"
            nodes.append(helper.make_node("Mul", [node.output[0], scale], [scaled]))
            nodes.append(helper.make_node("Add", [scaled, shift], [name]))
    del graph.node[:]
    graph.node.extend(nodes)


def _moments(batches: list[np.ndarray], channel_axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and standard deviation, shaped to broadcast against a batch."""
    values = np.stack(batches).astype(np.float32, copy=False)
    kept = channel_axis + 1 if channel_axis > 0 else values.ndim - 1
    axes = tuple(axis for axis in range(values.ndim) if axis != kept)
    return values.mean(axes, keepdims=True)[0], values.std(axes, keepdims=True)[0]


def _size(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float64).mean()))
