"""LIME for images (Ribeiro, Singh and Guestrin 2016)."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from xaigate.errors import require
from xaigate.explainers import surrogate
from xaigate.explainers.base import Explanation
from xaigate.explainers.segmented import Sampled
from xaigate.scoring.classifier import Classifier

# Below this standard deviation of the probability there is nothing to fit, and R² would flatter.
LEAST_VARIATION = 1e-5


@dataclass(frozen=True)
class Lime(Sampled):
    """With the defaults, `explain(seed=s)` equals lime's `LimeImageExplainer(random_state=s)`."""

    features: int | None = None  # segments in the surrogate; None keeps all
    selection: surrogate.Selection = "auto"
    estimator: Literal["classic"] = "classic"
    engine: Literal["fast", "reference"] = "fast"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.features is None or self.features > 0, "explainer.features must be positive, or null for all.")
        require(self.selection in ("auto", "lasso"), f"explainer.selection is auto or lasso, not {self.selection!r}.")
        require(self.estimator == "classic", f"explainer.estimator must be classic, not {self.estimator!r}.")
        require(self.engine in ("fast", "reference"), f"explainer.engine is fast or reference, not {self.engine!r}.")

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        segments = self.segment(image)
        hidden = self.hidden(image, segments)
        if self.engine == "reference":
            from xaigate.explainers.reference import stock_lime

            colours = None if self.fill == "mean" else hidden
            keep, outputs, stock_fit = stock_lime(
                model.predict, image, colours, segments, target, seed, self.samples, self.features, self.selection
            )
        else:
            keep, stock_fit = self._draw(segments.max() + 1, seed), None
            outputs = model.score(image, hidden, segments, keep)[:, target]
        require(np.isfinite(outputs).all(), "The model gives NaN for some perturbations of this image.")
        samples = surrogate.Samples(keep.astype(np.float64), outputs, surrogate.closeness(keep))
        fitted = stock_fit or surrogate.fit(samples, self.features, self.selection)
        stderr = surrogate.standard_errors(samples, fitted)
        explanation = Explanation(image, target, fitted.weights[segments], segments, fitted.weights, stderr)
        if outputs.std() < LEAST_VARIATION:
            return explanation
        shuffled = replace(samples, outputs=np.random.default_rng(seed).permutation(outputs))
        return replace(
            explanation,
            fidelity=samples.r2(fitted.predict(samples.bits)),
            fidelity_heldout=surrogate.heldout_r2(samples, self.features, self.selection),
            fidelity_chance=shuffled.r2(surrogate.fit(shuffled, self.features, self.selection).predict(samples.bits)),
            fidelity_heldout_chance=surrogate.heldout_r2(shuffled, self.features, self.selection),
        )

    def _draw(self, segments: int, seed: int) -> np.ndarray:
        random = np.random.RandomState(seed)
        random.randint(0, 1000)  # lime spends one draw on a segmentation seed that it never uses
        keep = random.randint(0, 2, (self.samples, segments)).astype(bool)
        keep[0] = True
        return keep
