"""The one question that every explainer asks a model."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Perturbations:
    """N variants of an image: each shows the regions that its row of `keep` marks, and the fill elsewhere."""

    image: np.ndarray  # uint8, 3×H×W
    fill: np.ndarray  # uint8, 3×H×W
    regions: np.ndarray  # labels 0..D-1, 1×H×W, or 3×H×W where channels are hidden separately
    keep: np.ndarray  # bool, N×D
