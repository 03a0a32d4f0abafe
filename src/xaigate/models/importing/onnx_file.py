"""An ONNX file from anywhere, as a graph that the scorer can run."""

from dataclasses import fields
from pathlib import Path

import onnx
import onnx.inliner

from xaigate.errors import require
from xaigate.models.graph import Signature, read_graph, signature_of
from xaigate.models.importing.graph_input import feed_pixels
from xaigate.models.importing.graph_output import give_logits
from xaigate.models.importing.settings import WEIGHTS_ONLY, ImportSettings

OLDEST_OPSET = 7  # the first with NumPy's broadcasting, which the added nodes use
OLDEST_FORMAT = 4  # before it, every weight had to be an input too


def adapted_graph(path: Path, settings: ImportSettings) -> tuple[onnx.ModelProto, Signature, list[str]]:
    """The graph, how to use it, and what had to be assumed."""
    settings.refuse(WEIGHTS_ONLY, "an ONNX file")
    model = read_graph(path, external_data=True)
    if signature := signature_of(model):
        stated = {"classes": signature.classes, "size": signature.preprocessing.size}
        for name, value in stated.items():
            require(getattr(settings, name) in (None, value), f"{path} has the {name} {value}.")
        others = tuple(field.name for field in fields(settings) if field.name not in stated)
        settings.refuse(others, "a graph that xaigate wrote, which describes itself")
        return model, signature, []

    classes = settings.named_classes
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    require(opset >= OLDEST_OPSET, f"{path} has opset {opset}. Export it with {OLDEST_OPSET} or newer.")
    model = onnx.inliner.inline_local_functions(model)  # or the sanity check would miss the layers in them
    model.ir_version = max(model.ir_version, OLDEST_FORMAT)
    size, assumed = feed_pixels(model, settings)
    activation = give_logits(model, size, settings)
    return model, Signature(classes, settings.preprocessing(size), activation, settings.threshold), assumed
