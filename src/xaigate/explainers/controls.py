"""Maps that ask neither the model nor the image. A score that they earn too says nothing about an explainer."""

from dataclasses import dataclass

import numpy as np

from xaigate.errors import require
from xaigate.explainers.base import Explainer, Explanation
from xaigate.explainers.segments import grid_segments
from xaigate.scoring.classifier import Classifier


@dataclass(frozen=True)
class Random(Explainer):
    """A random value for each cell of a grid. Scattered single pixels would upset a network wherever they lay."""

    cells: int = 196

    def __post_init__(self) -> None:
        require(4 <= self.cells <= 2**24, f"explainer.cells must be from 4 to {2**24:,}, not {self.cells}.")

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        cells = grid_segments(image, self.cells)
        return Explanation(image, target, np.random.default_rng(seed).random(cells.max() + 1)[cells])


@dataclass(frozen=True)
class Centre(Explainer):
    """A bell over the middle of the image, where lesions and organs tend to be."""

    spread: float = 0.25  # its standard deviation, as a share of the image's side

    def __post_init__(self) -> None:
        require(0.02 <= self.spread <= 10, f"explainer.spread must be from 0.02 to 10, not {self.spread}.")

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        bell = np.exp(-0.5 * (np.linspace(-0.5, 0.5, len(image)) / self.spread) ** 2)
        return Explanation(image, target, np.outer(bell, bell))
