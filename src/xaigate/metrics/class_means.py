"""Each class's mean map. Lesions move from image to image and average out; a marker or a border stays put."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from xaigate.explainers.base import Explanation


@dataclass(frozen=True)
class ClassMean:
    image: np.ndarray  # uint8, H×W×3
    attribution: np.ndarray  # H×W
    count: int


def class_means(explanations: Iterable[Explanation]) -> dict[int, ClassMean]:
    """By explained class. Each map is scaled to a mean size of 1 first, or the least certain image would dominate."""
    counts: Counter[int] = Counter()
    images: dict[int, np.ndarray] = {}
    maps: dict[int, np.ndarray] = {}
    for found in explanations:
        counts[found.target] += 1
        images[found.target] = images.get(found.target, 0.0) + found.image.astype(np.float64)
        maps[found.target] = maps.get(found.target, 0.0) + found.attribution / (np.abs(found.attribution).mean() or 1)
    return {
        target: ClassMean((images[target] / count).round().astype(np.uint8), maps[target] / count, count)
        for target, count in sorted(counts.items())
    }
