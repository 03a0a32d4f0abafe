"""A model whose every answer is known: it reads the brightness of the top left square and nothing else."""

from functools import cache

import numpy as np
import torch

from xaigate import Classifier, Explanation
from xaigate.metrics.base import Evidence

SIDE, SQUARE, SLOPE = 32, 8, 4.0
GRID = np.arange(SIDE)[:, None] // SQUARE * (SIDE // SQUARE) + np.arange(SIDE) // SQUARE
CORNER = GRID == 0
IMAGE = np.where(CORNER[..., None], 255, np.random.default_rng(0).integers(0, 90, (SIDE, SIDE, 3))).astype(np.uint8)


class Corner(torch.nn.Module):
    def forward(self, images):
        logit = SLOPE * (images[:, :, :SQUARE, :SQUARE].mean((1, 2, 3)) - 0.5)
        return torch.stack([logit, torch.zeros_like(logit)], dim=1)


@cache
def corner_model():
    return Classifier.from_torch(Corner(), classes=["lit", "dark"], size=SIDE, mean=[0] * 3, std=[1] * 3, device="cpu")


def by_segments(weights, segments=GRID):
    weights = np.asarray(weights, dtype=float)
    return Explanation(IMAGE, 0, weights[segments], segments, weights)


def by_pixels(attribution):
    return Explanation(IMAGE, 0, np.asarray(attribution, dtype=float))


def evidence_of(explanation, again=None, **masks):
    """Unless told otherwise, the explainer gives the same map every time."""
    return Evidence(explanation, corner_model(), again or (lambda image, seed: explanation), **masks)


def by_name(scores):
    return {score.metric: score for score in scores}
