"""A small ONNX graph that computes some rows of a layer's table from the tables before it."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnx.numpy_helper import to_array

from xaigate.models.graph import append_node, constant
from xaigate.models.stepwise import cpu_session
from xaigate.scoring.early.layers import Layer
from xaigate.scoring.nodes import affine, attributes

OPSET = 17
Lookup = tuple[Layer, tuple[Layer, ...]]  # a table, and the windowed layers through which it is read, last first


class RowProgram:
    """Values are rows×channels. Layers without a table of their own are computed on the way."""

    def __init__(self, layer: Layer, tabled: Collection[Layer], weights: Mapping[str, TensorProto]) -> None:
        self._tabled, self._weights = tabled, weights
        self._graph = helper.make_graph([], "rows", [], [])
        self.lookups: list[Lookup] = []
        self.flops = self.floats = 0  # computed and written for each row
        self._graph.output.append(helper.make_empty_tensor_value_info(self._computed(layer, (), 1)))

    def __call__(self, tables: list[np.ndarray], rows: list[np.ndarray]) -> np.ndarray:
        """One table and its row numbers for each of the lookups."""
        feed = {f"table{index}": table for index, table in enumerate(tables)}
        return self._session.run(None, feed | {f"rows{index}": found for index, found in enumerate(rows)})[0]

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return cpu_session(helper.make_model(self._graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8))

    def _value(self, layer: Layer, through: tuple[Layer, ...], copies: int) -> str:
        if layer not in self._tabled:
            return self._computed(layer, through, copies)
        names = f"table{len(self.lookups)}", f"rows{len(self.lookups)}"
        self._graph.input.extend(
            map(helper.make_tensor_value_info, names, (TensorProto.FLOAT, TensorProto.INT64), (None, None))
        )
        self.lookups.append((layer, through))
        self.floats += copies * max(layer.channels, 16)  # a row costs at least a cache line
        return append_node(self._graph, "Gather", *names)

    def _computed(self, layer: Layer, through: tuple[Layer, ...], copies: int) -> str:
        graph, node = self._graph, layer.node
        assert node is not None
        self.flops += copies * layer.flops
        self.floats += copies * layer.channels
        if layer.window is not None:
            taps = layer.window.shape[1]
            return self._windowed(node, self._value(layer.inputs[0], (*through, layer), copies * taps), taps, layer)
        values = {earlier.name: self._value(earlier, through, copies) for earlier in layer.inputs}
        if node.op_type == "BatchNormalization":
            scale, shift = affine(node, {name: to_array(self._weights[name]) for name in node.input[1:]})
            scaled = append_node(graph, "Mul", *values.values(), constant(graph, scale))
            return append_node(graph, "Add", scaled, constant(graph, shift))
        inputs = [values.get(name) or constant(graph, to_array(self._weights[name]).ravel()) for name in node.input]
        return append_node(graph, node.op_type, *inputs, **attributes(node))

    def _windowed(self, node: onnx.NodeProto, values: str, taps: int, layer: Layer) -> str:
        graph, channels = self._graph, layer.inputs[0].channels
        if node.op_type != "Conv":
            by_tap = append_node(graph, "Reshape", values, constant(graph, [-1, taps, channels], np.int64))
            kind = "ReduceMax" if node.op_type == "MaxPool" else "ReduceMean"
            return append_node(graph, kind, by_tap, axes=[1], keepdims=0)
        kernel, *bias = (to_array(self._weights[name]) for name in node.input[1:])
        patches = append_node(graph, "Reshape", values, constant(graph, [-1, taps * channels], np.int64))
        matrix = kernel.transpose(2, 3, 1, 0).reshape(taps * channels, -1)
        return append_node(graph, "Gemm", patches, *(constant(graph, part) for part in (matrix, *bias)))
