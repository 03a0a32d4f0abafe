"""Kernel SHAP over segments (Lundberg and Lee 2017), sampled in complementary pairs (Covert and Lee 2021)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from xaigate.errors import require
from xaigate.explainers.base import Explanation
from xaigate.explainers.segmented import Sampled
from xaigate.scoring.classifier import Classifier


@dataclass(frozen=True)
class KernelShap(Sampled):
    """Shapley values of the segments, which add up to f(image) − f(all hidden). Exact where 2^segments ≤ `samples`."""

    samples: int = 1024

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        segments = self.segment(image)
        count = int(segments.max()) + 1
        exact = 2**count <= self.samples
        shown, kernel = _all_pairs(count) if exact else self._drawn_pairs(count, seed)
        rows = np.vstack([np.ones(count, dtype=bool), shown])
        outputs = model.score(image, self.hidden(image, segments), segments, np.vstack([rows, ~rows]))[:, target]
        require(np.isfinite(outputs).all(), "The model gives NaN for some perturbations of this image.")
        gains = outputs[: len(rows)] - outputs[len(rows) :]
        values, stderr = _regress(shown, kernel, gains[1:], gains[0])
        return Explanation(image, target, values[segments], segments, values, np.zeros(count) if exact else stderr)

    def _drawn_pairs(self, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """One side of each pair, drawn in proportion to the Shapley kernel, so that all weigh the same."""
        pairs = self.samples // 2 - 1
        require(
            pairs > count,
            f"Kernel SHAP needs at least {2 * count + 4} model calls for {count} segments, and has {self.samples}. "
            "Raise explainer.samples (sanity.samples in the sanity check), or use fewer segments.",
        )
        rng, sizes = np.random.default_rng(seed), np.arange(1, count)
        mass = 1 / (sizes * (count - sizes))
        drawn = rng.choice(sizes, (pairs, 1), p=mass / mass.sum())
        return rng.permuted(np.arange(count) < drawn, axis=1), np.ones(pairs)


def _all_pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every coalition without the last segment, and its kernel weight. Their complements are all the rest."""
    shown = (np.arange(1, 2 ** (count - 1))[:, None] >> np.arange(count) & 1).astype(bool)
    sizes = shown.sum(axis=1)
    return shown, 1 / (comb(count, sizes) * sizes * (count - sizes))


def _regress(shown: np.ndarray, kernel: np.ndarray, gains: np.ndarray, total: float) -> tuple[np.ndarray, np.ndarray]:
    """Values that sum to `total`, and their standard errors. `gains` is f(shown) − f(its complement).

    The fit is for each segment's departure from an equal share. Centred rows cannot see a common shift, so the
    least-norm solution sums to zero, which is the constraint.
    """
    share, root = shown.mean(axis=1), np.sqrt(kernel)
    design = (shown - share[:, None]) * root[:, None]
    wanted = ((gains + total) / 2 - share * total) * root
    solver = np.linalg.pinv(design, rtol=1e-10)
    departures = solver @ wanted
    leverage = np.einsum("ij,ji->i", design, solver)
    variances = (wanted - design @ departures) ** 2 / np.maximum(1 - leverage, 1e-12)
    return total / shown.shape[1] + departures, np.sqrt(solver**2 @ variances)
