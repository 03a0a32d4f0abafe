"""Guided backpropagation (Springenberg et al. 2015). It mostly redraws the image's edges (Adebayo et al. 2018)."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from xaigate.errors import require
from xaigate.explainers.gradients import Differentiable, Gradients
from xaigate.scoring.classifier import Classifier


@dataclass(frozen=True)
class GuidedBackprop(Gradients):
    """The gradient's size. Its sign says brighter or darker, not for or against."""

    def check(self, model: Classifier) -> None:
        super().check(model)
        require(
            any(isinstance(layer, nn.ReLU) for layer in model.network.modules()),
            "Guided backpropagation acts on nn.ReLU layers, and this network has none. "
            "Use explainer=integrated_gradients or grad_cam.",
        )

    def attribution(self, network: Differentiable, image: np.ndarray, inputs: Tensor, target: int, seed: int) -> Tensor:
        from captum import attr

        return attr.GuidedBackprop(network).attribute(inputs, target=target).abs()
