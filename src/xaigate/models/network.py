"""A torch classifier with its normalisation inside, so that every caller feeds plain pixels."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xaigate.errors import ServiceFailed, require, unknown
from xaigate.models.pretrained import weights_file, weights_options
from xaigate.models.settings import ModelSettings


class Network(nn.Module):
    """Pixels in 0–255, N×3×H×W or N×1×H×W, to logits."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("mean", 255 * torch.tensor(mean, dtype=torch.float32).view(1, -1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std, dtype=torch.float32).view(1, -1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.body((images - self.mean) / self.std)

    @property
    def origin(self) -> Tensor:
        """The colour that the body sees as zero."""
        return self.mean


def as_batch(pixels: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
    """uint8 N×H×W×C to float32 N×C×H×W."""
    return torch.tensor(pixels).to(device, non_blocking=True).permute(0, 3, 1, 2).float()


def check_model(settings: ModelSettings) -> None:
    import timm  # takes a second, which from_torch need not pay

    name, _, tag = settings.architecture.partition(".")
    if not timm.is_model(name):
        raise unknown("model", name, timm.list_models())
    if tag and settings.architecture not in (tagged := timm.list_pretrained(f"{name}.*")):
        raise unknown("model", settings.architecture, tagged)
    weights_file(settings)


def build_network(settings: ModelSettings, classes: int, size: int) -> Network:
    import timm

    check_model(settings)
    options: dict[str, Any] = {"num_classes": classes, **weights_options(settings)}
    published = timm.get_pretrained_cfg(settings.architecture)
    if published is not None and published.fixed_input_size:
        options["img_size"] = size
    try:
        body: Any = timm.create_model(settings.architecture, **options)
    except Exception as error:
        require(settings.weights == "pretrained", f"Could not build {settings.architecture}: {error}")
        raise ServiceFailed(
            f"Could not get the pretrained weights of {settings.architecture}: {error}\n"
            "Give a local file or folder with model.weights=PATH."
        ) from error
    _replace_head(body, settings, classes)
    if settings.frozen:
        body.requires_grad_(False)
        body.get_classifier().requires_grad_(True)
    return Network(body, body.pretrained_cfg["mean"], body.pretrained_cfg["std"])


def _replace_head(body: Any, settings: ModelSettings, classes: int) -> None:
    head = body.get_classifier()
    dense: Callable[[int, int], nn.Module] = nn.Linear
    if isinstance(head, nn.Conv2d) and head.kernel_size == (1, 1) and (settings.hidden or settings.dropout):
        dense = partial(nn.Conv2d, kernel_size=1)  # as in ResNetV2, whose pooled features keep their 1×1 shape
    elif not isinstance(head, nn.Linear):
        require(
            not settings.hidden and not settings.dropout,
            f"{settings.architecture} does not end in one linear layer, so it takes no model.hidden or model.dropout.",
        )
        return
    # A fresh layer even without hidden ones: timm's EfficientNet-style init gives few classes huge first logits.
    widths = [head.weight.shape[1], *settings.hidden]
    layers = [layer for pair in pairwise(widths) for layer in (dense(*pair), nn.ReLU())]
    name = next(name for name, module in body.named_modules() if module is head)
    body.set_submodule(name, nn.Sequential(*layers, nn.Dropout(settings.dropout), dense(widths[-1], classes)))
