"""Gradient SHAP, or expected gradients (Erion et al. 2021)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from xaigate.errors import require
from xaigate.explainers.gradients import BATCH, Differentiable, Gradients

MOST_SAMPLES = 100_000
GREY_LEVELS = np.linspace(0, 255, 16).astype(np.uint8)


@dataclass(frozen=True)
class GradientShap(Gradients):
    """The baselines are flat images from black to white, so that no one brightness is a blind spot."""

    samples: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            1 <= self.samples <= MOST_SAMPLES,
            f"explainer.samples must be from 1 to {MOST_SAMPLES:,}, not {self.samples}.",
        )

    def limited_to(self, calls: int) -> Self:
        return replace(self, samples=min(self.samples, calls))

    def attribution(self, network: Differentiable, image: np.ndarray, inputs: Tensor, target: int, seed: int) -> Tensor:
        from captum import attr

        baselines = network.centred(np.stack([np.full_like(image, level) for level in GREY_LEVELS]))
        total = torch.zeros_like(inputs)
        callers_state = np.random.get_state()
        np.random.seed(seed)  # Captum takes no generator
        try:
            with torch.random.fork_rng(devices=[]):
                for start in range(0, self.samples, BATCH):
                    count = min(BATCH, self.samples - start)
                    mean = attr.GradientShap(network).attribute(inputs, baselines, n_samples=count, target=target)
                    total += count * mean.detach()
        finally:
            np.random.set_state(callers_state)
        return total / self.samples
