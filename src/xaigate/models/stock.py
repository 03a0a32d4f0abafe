"""Imported networks, exactly as timm or torchvision builds them."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
import torchvision
from torch import Tensor, nn

from xaigate.errors import BadInput, unknown
from xaigate.models.network import Network
from xaigate.models.settings import COLOUR_MIXES, Library, StockModel

# These rescale their input or not, by a switch that their weights do not record.
TRANSFORMING = (("torchvision", "inception_v3"), ("torchvision", "googlenet"))


class StockNetwork(Network):
    """Takes RGB pixels and gives a logit for each class, whatever the body's channels and outputs."""

    mix: Tensor

    def __init__(self, body: nn.Module, model: StockModel, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(body, mean, std)
        self.stock = model
        self.register_buffer("mix", torch.tensor(COLOUR_MIXES[model.colour])[..., None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        logits = super().forward(images if self.stock.colour == "rgb" else nn.functional.conv2d(images, self.mix))
        return torch.cat([-logits, logits], dim=1) / 2 if self.stock.outputs == 1 else logits

    @property
    def origin(self) -> Tensor:
        return self.mean.flip(1) if self.stock.colour == "bgr" else self.mean


def architectures(library: Library) -> set[str]:
    if library == "timm":
        return {*timm.list_models(), *timm.list_pretrained()}
    return set(torchvision.models.list_models(torchvision.models))


def build_body(model: StockModel, size: int) -> nn.Module:
    """With random weights; nothing is downloaded."""
    if model.architecture not in architectures(model.library):
        raise unknown(f"{model.library} model", model.architecture, architectures(model.library))
    try:
        return _timm_body(model, size) if model.library == "timm" else _torchvision_body(model, size)
    except (AssertionError, RuntimeError, ValueError) as error:
        raise BadInput(f"{model.architecture} cannot be built for {size} px images: {error}") from error


def _timm_body(model: StockModel, size: int) -> nn.Module:
    published = timm.get_pretrained_cfg(model.architecture)
    options: dict[str, Any] = {"img_size": size} if published is not None and published.fixed_input_size else {}
    channels = len(COLOUR_MIXES[model.colour])
    return timm.create_model(model.architecture, num_classes=model.outputs, in_chans=channels, **options)


def _torchvision_body(model: StockModel, size: int) -> nn.Module:
    options: dict[str, Any] = {"image_size": size} if model.architecture.startswith("vit_") else {}
    if (model.library, model.architecture) in TRANSFORMING:
        options = {"transform_input": model.transform_input, "aux_logits": False, "init_weights": False}
    body = torchvision.models.get_model(model.architecture, num_classes=model.outputs, **options)
    if model.colour == "grey":
        first = next(layer for layer in body.modules() if isinstance(layer, nn.Conv2d))
        first.in_channels, first.weight = 1, nn.Parameter(first.weight[:, :1].clone())
    return body
