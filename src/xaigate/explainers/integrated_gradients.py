"""Integrated Gradients (Sundararajan, Taly and Yan 2017)."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from torch import Tensor

from xaigate.errors import require
from xaigate.explainers.gradients import BATCH, Differentiable, Gradients
from xaigate.explainers.segments import blur_fill

FEWEST_STEPS, MOST_STEPS = 2, 2000
BLUR = 0.25


@dataclass(frozen=True)
class IntegratedGradients(Gradients):
    """Adds up to f(image) − f(baseline), the closer the more steps. A pixel that equals the baseline gets nothing."""

    steps: int = 32
    baseline: Literal["mean", "black", "blur"] = "mean"  # mean: the colour that the network sees as zero

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            FEWEST_STEPS <= self.steps <= MOST_STEPS,
            f"explainer.steps must be from {FEWEST_STEPS} to {MOST_STEPS:,}, not {self.steps}.",
        )
        require(
            self.baseline in ("mean", "black", "blur"),
            f"explainer.baseline is mean, black or blur, not {self.baseline!r}.",
        )

    def limited_to(self, calls: int) -> Self:
        return replace(self, steps=min(self.steps, calls))

    def attribution(self, network: Differentiable, image: np.ndarray, inputs: Tensor, target: int, seed: int) -> Tensor:
        from captum import attr

        start: Tensor | float = 0.0
        if self.baseline != "mean":
            start = network.centred((blur_fill(image, BLUR) if self.baseline == "blur" else np.zeros_like(image))[None])
        return attr.IntegratedGradients(network).attribute(
            inputs, start, target, n_steps=self.steps, internal_batch_size=BATCH
        )
