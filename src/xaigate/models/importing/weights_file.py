"""timm or torchvision weights, as a network that takes pixels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import torch

from xaigate.errors import BadInput, require, unknown
from xaigate.models.graph import Signature
from xaigate.models.importing.checkpoint import Weights, read_weights
from xaigate.models.importing.settings import (
    ASSUMED_IMAGENET,
    GRAPH_ONLY,
    HOW_TO_NORMALISE,
    NORMALISATIONS,
    ImportSettings,
    check_outputs,
)
from xaigate.models.settings import Library, StockModel
from xaigate.models.stock import TRANSFORMING, StockNetwork, architectures, build_body

# Stored with a network, and without a part in its predictions.
TRAINING_ONLY = {"num_batches_tracked", "AuxLogits", "aux1", "aux2", "criterion", "loss", "loss_fn", "n_averaged"}


@dataclass(frozen=True)
class _Fit:
    model: StockModel
    body: torch.nn.Module


def adapted_network(path: Path, settings: ImportSettings) -> tuple[StockNetwork, StockModel, Signature, list[str]]:
    """The network, how to build it again, how to use it, and what had to be assumed."""
    settings.refuse(GRAPH_ONLY, "torch weights")
    classes, preprocessing = settings.named_classes, settings.preprocessing(settings.size)
    fit = _only_fit(read_weights(path, settings.key), settings, preprocessing.size)
    require(
        (settings.transform_input is not None) == ((fit.model.library, fit.model.architecture) in TRANSFORMING),
        "torchvision's inception_v3 and googlenet, and no others, need transform_input=true (if training began from "
        "their pretrained weights) or transform_input=false.",
    )
    assumed = []
    levels = settings.normalisation(fit.model.colour)
    if levels is None:
        levels, assumed = NORMALISATIONS["imagenet"], [ASSUMED_IMAGENET]
        published = getattr(fit.body, "pretrained_cfg", {})
        usual = published.get("mean", levels[0]), published.get("std", levels[1])
        require(
            fit.model.colour == "rgb" and usual == levels,
            f"The weights do not say how their input is scaled. {HOW_TO_NORMALISE}"
            + (f" timm's {settings.model} has mean={list(usual[0])} std={list(usual[1])}." if usual != levels else ""),
        )
    activation = "softmax" if fit.model.outputs == 1 else settings.activation or "softmax"
    signature = Signature(classes, preprocessing, activation, settings.threshold)
    return StockNetwork(fit.body, fit.model, *levels).eval(), fit.model, signature, assumed


def _only_fit(weights: Weights, settings: ImportSettings, size: int) -> _Fit:
    """Both libraries know names such as resnet18. The choice is asked for only where it changes the answers."""
    name = settings.model
    if name is None:
        raise BadInput("Weights do not name their architecture. Give its timm or torchvision name: model=resnet18.")
    known = {library: architectures(library) for library in get_args(Library) if settings.library in (None, library)}
    libraries = [library for library, names in known.items() if name in names]
    if not libraries:
        raise unknown("model", name, set().union(*known.values()))
    fits, faults = [], []
    for library in libraries:
        model = StockModel(library, name, len(settings.named_classes), transform_input=bool(settings.transform_input))
        try:
            fits.append(_fit(weights, model, settings, size))
        except BadInput as fault:
            faults.append(f"As {library}'s {name}: {fault}")
    require(fits, "\n".join(faults))
    noise = torch.randn(2, 1 if fits[0].model.colour == "grey" else 3, size, size, generator=torch.Generator())
    try:
        with torch.no_grad():
            answers = [fit.body(noise) for fit in fits]
    except (RuntimeError, AssertionError) as error:
        raise BadInput(f"{name} cannot run on {size} px images: {error}") from error
    require(answers[0].isfinite().all(), "The weights give NaN or infinity.")
    require(
        len(fits) == 1
        or (("torchvision", name) not in TRANSFORMING and torch.allclose(answers[0], answers[1], atol=1e-4)),
        f"The weights fit {name} of both timm and torchvision, which differ. Give library=timm or library=torchvision.",
    )
    return fits[0]


def _fit(weights: Weights, model: StockModel, settings: ImportSettings, size: int) -> _Fit:
    body = build_body(model, size)
    wanted = _used(body.state_dict())
    weights = _without_prefix(_used(weights), wanted)
    missing, extra = sorted(wanted.keys() - weights.keys()), sorted(weights.keys() - wanted.keys())
    require(
        not missing and not extra,
        f"{len(missing)} tensors are missing {missing[:3]} and {len(extra)} are unknown {extra[:3]}. Check model=; "
        "a network with a head or layers of its own is imported as an ONNX file.",
    )
    layers = [f"{name}.weight" for name, layer in body.named_modules() if isinstance(layer, torch.nn.Conv2d)]
    outputs = len(weights[next(name for name in reversed(wanted) if wanted[name].ndim > 1)])
    check_outputs(outputs, settings.named_classes)
    found = replace(model, outputs=outputs, colour=settings.colour_for(weights[layers[0]].shape[1] if layers else 3))
    body = body if found == model else build_body(found, size)
    for name, tensor in _used(body.state_dict()).items():
        require(
            weights[name].shape == tensor.shape,
            f"{name} has the shape {tuple(weights[name].shape)}, not {tuple(tensor.shape)}. Check model= and size=.",
        )
    body.load_state_dict(weights, strict=False)
    return _Fit(found, body.eval())


def _used(weights: Weights) -> Weights:
    return {name: tensor for name, tensor in weights.items() if TRAINING_ONLY.isdisjoint(name.split("."))}


def _without_prefix(weights: Weights, wanted: Weights) -> Weights:
    """DataParallel, torch.compile and Lightning each put a name of their own in front."""
    first = next(iter(wanted))
    prefix = min(
        (name.removesuffix(first) for name in weights if f".{name}".endswith(f".{first}")), key=len, default=""
    )
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items()}
