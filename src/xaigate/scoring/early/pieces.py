"""The graph in pieces, so that scoring can start at any table's layer."""

import onnx
from onnx import TensorProto, helper

from xaigate.models.graph import OWN
from xaigate.models.stepwise import values_read
from xaigate.scoring.early.layers import Layer, early_layers
from xaigate.scoring.nodes import in_model_like

# No table pays where a position stands for 16×16 pixels. Most weights lie beyond, in a piece that all starts share.
STRIDE_AT_JOINT = 16


class Pieces:
    """A piece takes the image as N×3×H×W, and any other layer as a table gives it, N×H×W×channels."""

    def __init__(self, model: onnx.ModelProto, size: int) -> None:
        self._model = model
        self.weights = {tensor.name: tensor for tensor in model.graph.initializer}
        layers = list(early_layers(model.graph, size, self.weights))
        self.image = layers[0]
        cuts = [self.image, *(layer for layer in layers if layer.is_cut)]
        last = next((cut for cut in cuts if cut.side * STRIDE_AT_JOINT <= size), cuts[-1])
        self.early = layers[: layers.index(last) + 1]
        # A lone convolution hardly ever gets a table, and a joint would only slow it.
        self._joint = last if sum(layer.flops > 0 for layer in self.early) > 1 else None

    def starts_from(self, start: Layer) -> list[Layer]:
        """Where each piece starts on the way to the logits."""
        return [start] if self._joint in (None, start) else [start, self._joint]

    def fed_shape(self, start: Layer) -> tuple[int, int, int]:
        return (3, start.side, start.side) if start is self.image else (start.side, start.side, start.channels)

    def piece(self, start: Layer) -> onnx.ModelProto:
        whole, stop = self._model.graph, None if start is self._joint else self._joint
        if start is self.image and not stop:
            return self._model
        nodes = whole.node[self.early.index(start) : self.early.index(stop) if stop else None]
        inputs, outputs = list(whole.input[:1]), list(whole.output)
        if start is not self.image:
            inputs = [helper.make_tensor_value_info(f"{OWN}fed", TensorProto.FLOAT, [None, *self.fed_shape(start)])]
            nodes[:0] = [
                helper.make_node("Transpose", [inputs[0].name], [f"{OWN}planes"], perm=[0, 3, 1, 2]),
                # Changes no value, but gives it ONNX Runtime's own layout, so that a residual sum can be fused.
                helper.make_node("AveragePool", [f"{OWN}planes"], [start.name], kernel_shape=[1, 1]),
            ]
        if stop:
            outputs = [helper.make_tensor_value_info(f"{OWN}made", TensorProto.FLOAT, None)]
            nodes.append(helper.make_node("Transpose", [stop.name], [outputs[0].name], perm=[0, 2, 3, 1]))
        piece, read = (
            in_model_like(self._model, helper.make_graph(nodes, "piece", inputs, outputs)),
            set(values_read(nodes)),
        )
        piece.graph.initializer.extend(tensor for name, tensor in self.weights.items() if name in read)
        piece.graph.sparse_initializer.extend(whole.sparse_initializer)
        return piece
