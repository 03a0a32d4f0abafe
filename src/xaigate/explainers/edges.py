"""A control that looks like an explanation and never asks the model. It must fail the sanity check."""

from dataclasses import dataclass

import numpy as np
from skimage.filters import sobel

from xaigate.explainers.base import Explainer, Explanation
from xaigate.scoring.classifier import Classifier


@dataclass(frozen=True)
class Edges(Explainer):
    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        return Explanation(image, target, sobel(image.mean(axis=2) / 255))
