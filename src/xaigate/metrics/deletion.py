"""Deletion and insertion (Petsiuk, Das and Saenko 2018): does the model lean on what the map ranks first?

Scattered pixels hurt a network whatever their importance, so chance is a random order of the same granularity.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from xaigate.errors import require
from xaigate.explainers.base import Explanation
from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.score import Score
from xaigate.scoring.classifier import Classifier

STEPS, RANDOM_ORDERS = 16, 3
BLUR = 1 / 8  # the fill's Gaussian sigma, as a share of the image's side
CHANCE = "a random order of the same granularity"


@dataclass(frozen=True)
class Curves:
    """The target's probability as each of `shares` of the image is hidden (deletion) or shown (insertion)."""

    shares: np.ndarray
    deletion: np.ndarray
    insertion: np.ndarray
    random_deletion: np.ndarray
    random_insertion: np.ndarray

    def scores(self) -> list[Score]:
        """deletion_auc (lower is better) and insertion_auc (higher is better), each with its random order's."""
        pairs = {
            "deletion_auc": (self.deletion, self.random_deletion),
            "insertion_auc": (self.insertion, self.random_insertion),
        }
        return [self._area(name, *pair) for name, pair in pairs.items()]

    def _area(self, name: str, by_map: np.ndarray, by_chance: np.ndarray) -> Score:
        if not np.isfinite(by_map + by_chance).all():
            return Score(name, reason="the model gives NaN")
        value, chance = (float(np.trapezoid(curve, self.shares)) for curve in (by_map, by_chance))
        return Score(name, value, chance, curve=tuple(by_map.tolist()), chance_curve=tuple(by_chance.tolist()))


@metric(Scale("deletion_auc", "lower", CHANCE, (0, 1)), Scale("insertion_auc", "higher", CHANCE, (0, 1)))
def deletion(evidence: Evidence) -> list[Score]:
    return deletion_scores(evidence.model, evidence.explanation, evidence.seed)


def deletion_scores(model: Classifier, explanation: Explanation, seed: int = 0) -> list[Score]:
    return deletion_curves(model, explanation, seed).scores()


def deletion_curves(
    model: Classifier,
    explanation: Explanation,
    seed: int = 0,
    *,
    steps: int = STEPS,
    random_orders: int = RANDOM_ORDERS,
    fill: np.ndarray | None = None,
) -> Curves:
    """By descending attribution, ties broken at random. `fill` replaces hidden pixels; by default a heavy blur."""
    require(steps > 0 and random_orders > 0, "Deletion curves need at least one step and one random order.")
    image, rng = explanation.image, np.random.default_rng(seed)
    if fill is None:
        fill = gaussian_filter(image.astype(np.float32), BLUR * len(image), axes=(0, 1)).round().astype(np.uint8)
    shares = np.linspace(0, 1, steps + 1)
    taken = np.tri(steps + 1, steps, -1, dtype=bool)  # row i: the first i steps

    def follow(turns: np.ndarray) -> np.ndarray:
        reached = taken @ np.bincount(turns.ravel(), minlength=steps) / turns.size
        outputs = model.score(image, fill, turns, np.vstack([~taken, taken]))[:, explanation.target]
        return np.array([np.interp(shares, reached, curve) for curve in np.split(outputs, 2)])

    if explanation.segments is not None and explanation.weights is not None:
        weightings = [explanation.weights, *(rng.permutation(explanation.weights) for _ in range(random_orders))]
        orders = [_turns(explanation.segments, weights, steps, rng) for weights in weightings]
    else:
        attribution = explanation.attribution
        turns = _turns(np.arange(attribution.size).reshape(attribution.shape), attribution.ravel(), steps, rng)
        # The same patches in another place: a smooth map gets a smooth control and a speckled map a speckled one.
        orders = [turns, *(np.roll(turns, rng.integers(0, turns.shape), axis=(0, 1)) for _ in range(random_orders))]
    by_map, *by_chance = map(follow, orders)
    return Curves(shares, *by_map, *np.mean(by_chance, axis=0))


def _turns(units: np.ndarray, weights: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """H×W: the step at which each pixel's unit goes. Steps hold equal areas as nearly as whole units allow."""
    order = np.lexsort((rng.random(len(weights)), -weights))
    areas = np.bincount(units.ravel(), minlength=len(weights))[order]
    turns = np.empty(len(weights), dtype=np.int64)
    turns[order] = np.minimum((areas.cumsum() - areas) * steps // units.size, steps - 1)
    return turns[units]
