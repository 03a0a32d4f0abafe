"""The layers at the start of a graph in which each position depends on a small window of the one before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from xaigate.models.stepwise import values_read
from xaigate.scoring.nodes import attributes

WINDOWED = ("Conv", "MaxPool", "AveragePool")
ELEMENTWISE = ("Add", "Sub", "Mul", "Div", "Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Identity")
PADDING = -1


@dataclass(frozen=True, eq=False)
class Layer:
    name: str  # of its output
    channels: int
    side: int
    node: onnx.NodeProto | None = None  # None for the image
    inputs: tuple["Layer", ...] = ()
    window: np.ndarray | None = None  # positions×taps: the input's positions that each one reads, or PADDING
    is_cut: bool = False  # the rest of the graph reads nothing earlier

    @property
    def flops(self) -> int:
        """At one position."""
        if self.node is None or self.window is None or self.node.op_type != "Conv":
            return 0
        return 2 * self.window.shape[1] * self.inputs[0].channels * self.channels


def early_layers(graph: onnx.GraphProto, size: int, weights: Mapping[str, onnx.TensorProto]) -> Iterator[Layer]:
    """From the image up to the first node of another kind."""
    layers = {graph.input[0].name: Layer(graph.input[0].name, 3, size)}
    yield from layers.values()
    last_read = {name: index for index, node in enumerate(graph.node) for name in values_read([node])}
    needed_until = last_read.get(graph.input[0].name, 0)
    for index, node in enumerate(graph.node):
        inputs = tuple(layers[name] for name in node.input if name in layers)
        shapes = [tuple(weights[name].dims) for name in node.input if name in weights]
        if not inputs or len(inputs) + len(shapes) < len(node.input) or len(node.output) > 1:
            return
        if not (found := _output(node, inputs, shapes)):
            return
        name, (channels, side, window) = node.output[0], found
        layers[name] = Layer(name, channels, side, node, inputs, window, is_cut=needed_until <= index)
        needed_until = max(needed_until, last_read.get(name, len(graph.node)))
        yield layers[name]


def _output(
    node: onnx.NodeProto, inputs: tuple[Layer, ...], constants: list[tuple[int, ...]]
) -> tuple[int, int, np.ndarray | None] | None:
    """Channels, side and window, or None for a node that does not work position by position."""
    first, kind, options = inputs[0], node.op_type, attributes(node)
    if node.domain not in ("", "ai.onnx") or any(layer.side != first.side for layer in inputs):
        return None
    if kind == "Concat":
        joins_channels = options["axis"] == 1 and not constants
        return (sum(layer.channels for layer in inputs), first.side, None) if joins_channels else None
    if kind in ELEMENTWISE or (kind == "Cast" and options == {"to": onnx.TensorProto.FLOAT}):
        per_channel = all(set(shape[-2:] + shape[:-3]) <= {1} and len(shape) <= 4 for shape in constants)
        channels = max([layer.channels for layer in inputs] + [int(np.prod(shape)) for shape in constants])
        return (channels, first.side, None) if per_channel else None
    if len(inputs) > 1 or node.input[0] != first.name:
        return None
    if kind == "BatchNormalization":
        return first.channels, first.side, None
    if kind not in WINDOWED or options.get("auto_pad", b"NOTSET") != b"NOTSET":
        return None
    plain = {"group": 1, "dilations": [1, 1], "ceil_mode": 0}
    pads, strides = options.get("pads", [0] * 4), options.get("strides", [1, 1])
    kernel = constants[0][2:] if kind == "Conv" else tuple(options["kernel_shape"])
    skips_padding = kind == "AveragePool" and any(pads) and not options.get("count_include_pad")
    if any(options.get(key, value) != value for key, value in plain.items()) or skips_padding:
        return None
    positions = np.pad(
        np.arange(first.side**2).reshape(first.side, -1), (pads[::2], pads[1::2]), constant_values=PADDING
    )
    windows = sliding_window_view(positions, kernel)[:: strides[0], :: strides[1]]
    side, window = len(windows), windows.reshape(-1, kernel[0] * kernel[1])
    if kind == "MaxPool":  # padding must never win, so a position inside takes its place
        window = np.where(window == PADDING, window.max(axis=1, keepdims=True), window)
    return (constants[0][0] if kind == "Conv" else first.channels, side, window) if side == windows.shape[1] else None
