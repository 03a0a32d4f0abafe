"""Gradient × Input (Shrikumar et al. 2016), on the normalised input."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from xaigate.explainers.gradients import Differentiable, Gradients


@dataclass(frozen=True)
class GradientXInput(Gradients):
    def attribution(self, network: Differentiable, image: np.ndarray, inputs: Tensor, target: int, seed: int) -> Tensor:
        from captum.attr import InputXGradient

        return InputXGradient(network).attribute(inputs, target=target)
