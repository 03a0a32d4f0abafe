"""How alike two explanations of one image are, and how alike they would be by chance."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr
from skimage.metrics import structural_similarity

from xaigate.explainers.base import Explanation
from xaigate.metrics.regions import top_regions

SHUFFLES = 8


def similarities(
    first: Explanation, second: Explanation, area: int | None, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    """(value, chance) of "ssim", on the top regions as in the paper, and of "rank", the signed rank correlation."""
    reference, regions = top_regions(first, area), top_regions(second, area)
    by_chance = [_ssim(reference, _shuffled(second, regions, rng)) for _ in range(SHUFFLES)]
    rank = spearmanr(first.attribution.ravel(), second.attribution.ravel()).statistic
    return {"ssim": (_ssim(reference, regions), float(np.mean(by_chance))), "rank": (float(rank), 0.0)}


def _ssim(first: np.ndarray, second: np.ndarray) -> float:
    return float(structural_similarity(first, second, data_range=2))


def _shuffled(explanation: Explanation, regions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Regions of the same kind elsewhere. Shuffling single pixels would understate chance."""
    if explanation.weights is not None:
        return top_regions(replace(explanation, weights=rng.permutation(explanation.weights)))
    return np.roll(regions, rng.integers(0, regions.shape), axis=(0, 1))
