"""The fused backend: an ONNX graph rewritten into few kernels, in half precision.

ONNX Runtime runs BatchNorm, ReLU, bias and concatenation as passes of their own. Here each convolution absorbs its
neighbours, and a dense block's concatenations are views of one buffer. Kernels depend on neither weights nor shapes,
so they compile once for every cell and randomisation stage.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import onnx
import torch
from torch import Tensor

from xaigate.scoring.nodes import attributes
from xaigate.scoring.operations import Convolution, Operation, Unsupported, plain_operation


class _Step(NamedTuple):
    operation: Operation
    inputs: Sequence[str]
    output: str


class Program:
    """Raises Unsupported for a graph with other than convolutional layers."""

    def __init__(self, model: onnx.ModelProto, device: str) -> None:
        graph = model.graph
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._nodes = list(graph.node)
        self._weights = {w.name: torch.tensor(onnx.numpy_helper.to_array(w), device=device) for w in graph.initializer}
        self._shapes = {
            value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim[1:]]
            for value in onnx.shape_inference.infer_shapes(model).graph.value_info
        }
        self._makers = {node.output[0]: node for node in self._nodes}
        self._users = defaultdict(list)
        for node in self._nodes:
            for name in node.input:
                self._users[name].append(node)
        self._absorbed: set[str] = set()  # by each node's output
        self._buffers: dict[tuple[str, ...], tuple[Tensor, int]] = {}
        fused = {step.output: step for step in map(self._fuse, self._of_type("Conv"))}
        self._steps = [
            fused.get(node.output[0]) or self._plain(node)
            for node in self._nodes
            if node.output[0] in fused or node.output[0] not in self._absorbed
        ]
        self._last_use = {name: step for step in self._steps for name in step.inputs}

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        values = self._weights | {self._input: pixels}
        try:
            for step in self._steps:
                values[step.output] = step.operation(*(values[name] for name in step.inputs))
                for name in set(step.inputs) - {self._output}:
                    if self._last_use[name] is step:
                        del values[name]
        finally:
            self._buffers.clear()
        return values[self._output].float()

    def _of_type(self, kind: str) -> list[onnx.NodeProto]:
        return [node for node in self._nodes if node.op_type == kind]

    def _free(self, node: onnx.NodeProto | None, kind: str, link: str) -> bool:
        """Whether `node` can be absorbed: nothing else needs the value `link` between it and its neighbour."""
        if node is None or node.op_type != kind or node.output[0] in self._absorbed:
            return False
        return len(self._users[link]) == 1 and link != self._output

    def _fuse(self, node: onnx.NodeProto) -> _Step:
        if not all(name in self._weights for name in node.input[1:]) or self._weights[node.input[1]].ndim != 4:
            raise Unsupported("it has a convolution that is not 2-D with constant weights")
        convolution, source, last = Convolution(node), node.input[0], node.output[0]
        self._absorbed.add(last)
        if convolution.is_pointwise(self._weights) and self._free(self._makers.get(source), "Relu", source):
            between = self._makers[source].input[0]
            if self._free(self._makers.get(between), "BatchNormalization", between):
                self._absorbed |= {source, between}
                convolution.norm_before, source = self._makers[between], self._makers[between].input[0]
        for kind in ("BatchNormalization", "Add", "Relu"):
            if not self._free(following := next(iter(self._users[last]), None), kind, last) or following is None:
                continue
            if kind == "Add":
                other = next(name for name in following.input if name != last)
                if last not in self._shapes or self._shapes.get(other) != self._shapes[last]:
                    break
                convolution.residual = other
            elif kind == "Relu":
                convolution.relu = True
            else:
                convolution.norm_after = following
            self._absorbed.add(last := following.output[0])
        inputs = [source] if convolution.residual is None else [source, convolution.residual]
        return _Step(convolution.operation(self._weights), inputs, last)

    def _plain(self, node: onnx.NodeProto) -> _Step:
        if node.op_type != "Concat":
            return _Step(plain_operation(node), node.input, node.output[0])
        if not all(map(self._joins_channels, self._of_type("Concat"))):
            raise Unsupported("it concatenates along another axis than the channels")
        # In a dense block each concatenation starts the next, so all can share the longest one's buffer.
        parts = list(node.input)
        longest = max(
            (n for n in self._of_type("Concat") if n.input[: len(parts)] == parts), key=lambda n: len(n.input)
        )
        join = partial(self._join, tuple(longest.input), self._shapes[longest.output[0]][0])
        return _Step(join, parts, node.output[0])

    def _joins_channels(self, node: onnx.NodeProto) -> bool:
        shape = self._shapes.get(node.output[0], [])
        return attributes(node)["axis"] == 1 and len(shape) == 3 and shape[0] > 0

    def _join(self, block: tuple[str, ...], channels: int, *parts: Tensor) -> Tensor:
        if block not in self._buffers:
            count, _, height, width = parts[0].shape
            by_pixel = parts[0].new_empty(count, height, width, channels, dtype=torch.float16)
            self._buffers[block] = by_pixel.permute(0, 3, 1, 2), 0
        (buffer, filled), end = self._buffers[block], 0
        for part in parts:
            start, end = end, end + part.shape[1]
            if start >= filled:
                buffer[:, start:end] = part
        self._buffers[block] = buffer, max(filled, end)
        return buffer[:, :end]
