"""From xaigate's pixels to the tensor that a graph from elsewhere expects."""

import numpy as np
import onnx
from onnx import TensorProto

from xaigate.errors import BadInput, require
from xaigate.models.graph import BATCH, OWN, append_node, constant
from xaigate.models.importing.settings import ASSUMED_IMAGENET, HOW_TO_NORMALISE, NORMALISATIONS, ImportSettings
from xaigate.models.settings import COLOUR_MIXES

ELEMENT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)


def feed_pixels(model: onnx.ModelProto, settings: ImportSettings) -> tuple[int, list[str]]:
    """Make `model` take float32 N×3×H×W in 0–255. Returns the image's size and what had to be assumed."""
    graph = model.graph
    entry = _only_input(graph)
    element = entry.type.tensor_type.elem_type
    require(
        element in ELEMENT_TYPES,
        f"The graph takes {TensorProto.DataType.Name(element)}; xaigate feeds floats or uint8.",
    )
    layout, batch, channels, fixed_size = _dimensions(entry, settings)
    size, colour = settings.preprocessing(fixed_size or settings.size).size, settings.colour_for(channels)

    assumed = []
    levels = settings.normalisation(colour)
    if element == TensorProto.UINT8:
        require(levels is None or settings.normalise == "none", "The graph takes uint8, so it normalises by itself.")
        levels = (-0.5 / 255,), (1 / 255,)  # the cast truncates, and half a level more makes it round
    elif levels is None:
        # Only graphs in torch's manner have a convention to go by.
        require(
            (layout, colour) == ("nchw", "rgb"), f"The graph does not say how its input is scaled. {HOW_TO_NORMALISE}"
        )
        levels, assumed = NORMALISATIONS["imagenet"], [ASSUMED_IMAGENET]
    mean, std = (255 * np.reshape(part, (1, -1, 1, 1)) for part in levels)

    theirs = list(graph.node)
    del graph.node[:]
    value = pixels = f"{OWN}pixels"
    if colour != "rgb":
        mix = constant(graph, np.array(COLOUR_MIXES[colour])[..., None, None])
        value = append_node(graph, "Conv", value, mix, kernel_shape=[1, 1])
    value = append_node(graph, "Sub", value, constant(graph, mean))
    value = append_node(graph, "Div", value, constant(graph, std))
    if layout == "nhwc":
        value = append_node(graph, "Transpose", value, perm=[0, 2, 3, 1])
    append_node(graph, "Cast", value, to=element)
    graph.node[-1].output[0] = entry.name
    graph.node.extend(theirs)
    del graph.input[:], graph.value_info[:]
    graph.input.append(onnx.helper.make_tensor_value_info(pixels, TensorProto.FLOAT, [batch or BATCH, 3, size, size]))
    return size, assumed


def _only_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [entry for entry in graph.input if entry.name not in weights]
    require(len(inputs) == 1, f"The graph must take one image and nothing else; it takes {[i.name for i in inputs]}.")
    return inputs[0]


def _dimensions(entry: onnx.ValueInfoProto, settings: ImportSettings) -> tuple[str, int | None, int | None, int | None]:
    """The layout, and the batch, channels and size where they are fixed."""
    tensor = entry.type.tensor_type
    shape = [dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim] or [None] * 4
    takes = f"The graph takes the shape ({', '.join(str(length or 'any') for length in shape)})"
    require(len(shape) == 4, f"{takes}; xaigate feeds batches of 2-D images, which have four axes.")
    first, last = shape[1] in (1, 3), shape[3] in (1, 3)
    if first == last and settings.layout is None:
        raise BadInput(f"{takes}, which does not show one or three channels on one axis. Give layout=nchw or nhwc.")
    layout = settings.layout or ("nchw" if first else "nhwc")
    batch, channels, height, width = shape if layout == "nchw" else (shape[0], shape[3], shape[1], shape[2])
    require(len({height, width} - {None}) < 2, f"{takes} as {layout}; xaigate feeds square images.")
    for name, fixed, given in (("size", height or width, settings.size), ("batch", batch, settings.batch)):
        require(fixed is None or given in (None, fixed), f"{takes}, which contradicts {name}={given}.")
    return layout, batch or settings.batch, channels, height or width
