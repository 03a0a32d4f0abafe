"""LIME for images (Ribeiro, Singh and Guestrin 2016)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from xaigate.errors import require
from xaigate.explainers import surrogate
from xaigate.explainers.adjusted.estimate import adjusted_problem, complementary_masks
from xaigate.explainers.base import Explanation
from xaigate.explainers.segmented import Sampled
from xaigate.scoring.classifier import Classifier

Estimator = Literal["adjusted", "classic"]
# Below this standard deviation of the probability there is nothing to fit, and R² would flatter.
LEAST_VARIATION = 1e-5
# With fewer samples to a segment, complementary pairs leave too few equations, and the classic fit does better.
SAMPLES_TO_ADJUST = 8
FIRST_LOOK = 250
# Settled: no segment outside the top could pass one inside by more than this share of the largest weight.
SETTLED_WITHIN, SETTLED_ERRORS = 0.05, 2.58


class _Estimate(NamedTuple):
    samples: surrogate.Samples
    fit: surrogate.Fit
    stderr: np.ndarray


@dataclass(frozen=True)
class Lime(Sampled):
    """With `estimator="classic"` and in fp32, `explain(seed=s)` equals `LimeImageExplainer(random_state=s)`."""

    features: int | None = None  # segments in the surrogate; None keeps all
    selection: surrogate.Selection = "auto"
    estimator: Estimator = "adjusted"
    engine: Literal["fast", "reference"] = "fast"  # the reference is the lime package, and so always classic
    settle: int = 0  # stop before `samples` once so many top segments are settled; 0 never stops early

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.features is None or self.features > 0, "explainer.features must be positive, or null for all.")
        require(self.selection in ("auto", "lasso"), f"explainer.selection is auto or lasso, not {self.selection!r}.")
        require(
            self.estimator in get_args(Estimator),
            f"explainer.estimator is adjusted or classic, not {self.estimator!r}.",
        )
        require(self.engine in ("fast", "reference"), f"explainer.engine is fast or reference, not {self.engine!r}.")
        require(self.settle >= 0, f"explainer.settle cannot be negative: {self.settle}.")
        require(
            not self.settle or (self.estimator, self.engine) == ("adjusted", "fast"),
            "explainer.settle needs estimator=adjusted and engine=fast.",
        )

    @property
    def adaptive(self) -> bool:
        return self.settle > 0 or self.engine == "reference"

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        segments = self.segment(image)
        hidden, count = self.hidden(image, segments), int(segments.max()) + 1

        def score(keep: np.ndarray) -> np.ndarray:
            return _finite(model.score(image, hidden, segments, keep, averaged=True))

        if self.engine == "reference":
            from xaigate.explainers.reference import stock_lime

            colours = None if self.fill == "mean" else hidden
            keep, outputs, stock_fit = stock_lime(
                model.predict, image, colours, segments, target, seed, self.samples, self.features, self.selection
            )
            found = self._classic(keep, _finite(outputs), stock_fit)
        elif self.estimator == "classic" or self.samples < SAMPLES_TO_ADJUST * count:
            keep = self._draw(count, seed)
            found = self._classic(keep, score(keep)[:, target])
        else:
            found = self._adjusted(score, model, segments, target, seed)
        weights, calls = found.fit.weights, len(found.samples.outputs)
        explanation = Explanation(image, target, weights[segments], segments, weights, found.stderr, calls=calls)
        return self._with_fidelity(explanation, found, seed)

    def _draw(self, segments: int, seed: int) -> np.ndarray:
        random = np.random.RandomState(seed)
        random.randint(0, 1000)  # lime spends one draw on a segmentation seed that it never uses
        keep = random.randint(0, 2, (self.samples, segments)).astype(bool)
        keep[0] = True
        return keep

    def _classic(self, keep: np.ndarray, outputs: np.ndarray, fitted: surrogate.Fit | None = None) -> _Estimate:
        samples = surrogate.Samples.of(keep, outputs)
        fitted = fitted or surrogate.fit(samples, self.features, self.selection)
        return _Estimate(samples, fitted, surrogate.standard_errors(samples, fitted))

    def _adjusted(
        self, score: Callable[[np.ndarray], np.ndarray], model: Classifier, segments: np.ndarray, target: int, seed: int
    ) -> _Estimate:
        """With `settle`, the samples double until the top is settled."""
        count, rng = int(segments.max()) + 1, np.random.default_rng(seed)
        keep = complementary_masks(self.samples, count, rng)
        wanted = max(FIRST_LOOK, 2 * SAMPLES_TO_ADJUST * count) if self.settle else len(keep)
        probabilities = np.empty((0, len(model.classes)))
        while True:
            used = keep[:wanted]
            probabilities = np.vstack([probabilities, score(used[len(probabilities) :])])
            problem = adjusted_problem(used, probabilities, target, model.signature.activation, segments, rng)
            if len(used) == len(keep) or _settled(*problem.fit(None, self.selection), self.settle):
                samples = surrogate.Samples.of(used, probabilities[:, target], together=2)
                return _Estimate(samples, *problem.fit(self.features, self.selection))
            wanted *= 2

    def _with_fidelity(self, explanation: Explanation, found: _Estimate, seed: int) -> Explanation:
        samples = found.samples
        if samples.outputs.std() < LEAST_VARIATION:
            return explanation
        shuffled = replace(samples, outputs=np.random.default_rng(seed).permutation(samples.outputs))
        return replace(
            explanation,
            fidelity=samples.r2(found.fit.predict(samples.bits)),
            fidelity_heldout=surrogate.heldout_r2(samples, self.features, self.selection),
            fidelity_chance=shuffled.r2(surrogate.fit(shuffled, self.features, self.selection).predict(samples.bits)),
            fidelity_heldout_chance=surrogate.heldout_r2(shuffled, self.features, self.selection),
        )


def _finite(outputs: np.ndarray) -> np.ndarray:
    require(np.isfinite(outputs).all(), "The model gives NaN for some perturbations of this image.")
    return outputs


def _settled(fitted: surrogate.Fit, stderr: np.ndarray, top: int) -> bool:
    sizes = np.abs(fitted.weights)
    inside, outside = np.split(np.argsort(-sizes), [top])
    leads = sizes[inside, None] - sizes[outside] - SETTLED_ERRORS * np.hypot(stderr[inside, None], stderr[outside])
    return bool((leads >= -SETTLED_WITHIN * sizes.max()).all())
