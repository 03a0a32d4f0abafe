"""Grad-CAM (Selvaraju et al. 2017), for convolutional networks and vision transformers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xaigate.errors import require, unknown
from xaigate.explainers.gradients import Differentiable, Gradients

# Attention's own tensors pass through these, and may look like feature maps.
INSIDE_ATTENTION = (nn.Identity, nn.Dropout, nn.Softmax)
LAST_BLOCK_NORMS = 3


@dataclass(frozen=True)
class GradCam(Gradients):
    layer: str | None = None  # a module's name; by default the last feature map that the output depends on

    def attribution(self, network: Differentiable, image: np.ndarray, inputs: Tensor, target: int, seed: int) -> Tensor:
        from captum.attr import LayerActivation, LayerGradientXActivation

        for layer in self._candidates(network, inputs):
            found = LayerGradientXActivation(network, layer, multiply_by_inputs=False).attribute(inputs, target)
            gradient = _as_maps(found)
            if gradient.any():
                break
        features = _as_maps(LayerActivation(network, layer).attribute(inputs))
        cam = (gradient.mean(dim=(2, 3), keepdim=True) * features).sum(dim=1, keepdim=True).relu()
        return nn.functional.interpolate(cam, image.shape[:2], mode="bilinear")

    def _candidates(self, network: Differentiable, inputs: Tensor) -> list[nn.Module]:
        """Last first. A transformer that reads its class token ignores the patches after its last attention."""
        shapes = _spatial_outputs(network, inputs)
        if self.layer is not None:
            named = {name: layer for name, layer in network.network.body.named_modules() if layer in shapes}
            if self.layer not in named:
                raise unknown("layer with a feature map", self.layer, named)
            return [named[self.layer]]
        usable = [
            layer
            for layer, shape in reversed(shapes.items())
            if (isinstance(layer, nn.LayerNorm) if len(shape) == 3 else not isinstance(layer, INSIDE_ATTENTION))
        ]
        require(usable, "Grad-CAM finds no layer with a feature map in this network. Use another explainer.")
        return usable[: LAST_BLOCK_NORMS if len(shapes[usable[0]]) == 3 else 1]


def _spatial_outputs(network: Differentiable, inputs: Tensor) -> dict[nn.Module, torch.Size]:
    """The layers that give a square map or a sequence of patches, in the order in which they finish."""
    shapes: dict[nn.Module, torch.Size] = {}

    def note(layer: nn.Module, _: Any, output: Any) -> None:
        shapes.pop(layer, None)
        if isinstance(output, Tensor) and output.ndim in (3, 4):
            maps = _as_maps(output)
            if len(maps) == 1 and maps.shape[2] == maps.shape[3] > 1:
                shapes[layer] = output.shape

    hooks = [layer.register_forward_hook(note) for layer in network.network.body.modules()]
    try:
        network(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    return shapes


def _as_maps(output: Any) -> Tensor:
    """N×C×H×W from that, from N×H×W×C, or from N×tokens×C whose last tokens are the patches."""
    if output.ndim == 3:
        side = math.isqrt(output.shape[1])
        return output[:, -side * side :].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    return output if output.shape[2] == output.shape[3] else output.permute(0, 3, 1, 2)
