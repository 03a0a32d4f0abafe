"""LIME's weighted linear surrogate, solved from the Gram matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Selection = Literal["auto", "lasso"]
KERNEL_WIDTH = 0.25
RIDGE, RANKING_RIDGE = 1.0, 0.01
MOST_BY_FORWARD_SELECTION = 6
FOLDS = 5


@dataclass(frozen=True)
class Samples:
    bits: np.ndarray  # float64, N×D: which segments were kept
    outputs: np.ndarray  # N
    closeness: np.ndarray  # N: each sample's weight
    together: int = 1  # so many neighbouring rows were drawn as one

    @classmethod
    def of(cls, keep: np.ndarray, outputs: np.ndarray, together: int = 1) -> "Samples":
        return cls(keep.astype(np.float64), outputs, closeness(keep.mean(axis=1)), together)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(self.bits[rows], self.outputs[rows], self.closeness[rows])

    def r2(self, predictions: np.ndarray) -> float:
        spread = self.outputs - np.average(self.outputs, weights=self.closeness)
        return float(1 - self.closeness @ (self.outputs - predictions) ** 2 / (self.closeness @ spread**2))


@dataclass(frozen=True)
class Fit:
    weights: np.ndarray  # D; zero where not selected
    intercept: float
    selected: np.ndarray

    def predict(self, bits: np.ndarray) -> np.ndarray:
        return bits @ self.weights + self.intercept


def closeness(shown: np.ndarray) -> np.ndarray:
    """lime's kernel on the cosine distance from the whole image, given the share of segments that are shown."""
    return np.exp(-((1 - np.sqrt(shown)) ** 2) / (2 * KERNEL_WIDTH**2))


def fit(samples: Samples, features: int | None, selection: Selection) -> Fit:
    share = samples.closeness / samples.closeness.sum()
    bit_means, output_mean = share @ samples.bits, share @ samples.outputs
    root = np.sqrt(samples.closeness)
    x, y = (samples.bits - bit_means) * root[:, None], (samples.outputs - output_mean) * root
    gram, moments = x.T @ x, x.T @ y
    selected = select(gram, moments, features, selection)
    weights = np.zeros(len(gram))
    weights[selected] = _ridge(gram[np.ix_(selected, selected)], moments[selected], RIDGE)
    return Fit(weights, float(output_mean - bit_means @ weights), selected)


def select(gram: np.ndarray, moments: np.ndarray, features: int | None, selection: Selection) -> np.ndarray:
    """The segments to keep, from the centred problem."""
    if features is None:
        return np.arange(len(gram))
    if selection == "lasso":
        return _lasso_selection(gram, moments, features)
    if features <= MOST_BY_FORWARD_SELECTION:
        return _forward_selection(gram, moments, features)
    return np.argsort(-np.abs(_ridge(gram, moments, RANKING_RIDGE)), kind="stable")[:features]


def heldout_r2(samples: Samples, features: int | None, selection: Selection) -> float:
    """R² of predictions for samples that took no part in the selection or the fit."""
    folds = np.arange(len(samples.outputs)) // samples.together % FOLDS
    predictions = np.empty(len(folds))
    for fold in range(FOLDS):
        held = folds == fold
        predictions[held] = fit(samples[~held], features, selection).predict(samples.bits[held])
    return samples.r2(predictions)


def standard_errors(samples: Samples, fitted: Fit) -> np.ndarray:
    """Sandwich estimate of how far the weights would move with other samples, given the selection."""
    bits = samples.bits[:, fitted.selected]
    centred = bits - np.average(bits, axis=0, weights=samples.closeness)
    weighted = centred * samples.closeness[:, None]
    pull = _ridge(weighted.T @ centred, weighted.T, RIDGE)
    # A fit hugs its own samples, the more so the fewer there are to a segment.
    leverage = np.einsum("dn,nd->n", pull, centred)
    variances = (samples.outputs - fitted.predict(samples.bits)) ** 2 / (1 - leverage)
    errors = np.full(len(fitted.weights), np.nan)
    errors[fitted.selected] = np.sqrt(np.einsum("dn,dn,n->d", pull, pull, variances))
    return errors


def _ridge(gram: np.ndarray, moments: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)


def _forward_selection(gram: np.ndarray, moments: np.ndarray, count: int) -> np.ndarray:
    """Add the segment that raises R² most, then project it out of the others."""
    selected: list[int] = []
    for _ in range(min(count, len(gram))):
        spreads = np.maximum(gram.diagonal(), 1e-12)
        gains = moments**2 / spreads
        gains[selected] = -1
        selected.append(best := int(gains.argmax()))
        along = gram[best] / spreads[best]
        gram, moments = gram - np.outer(along, gram[best]), moments - along * moments[best]
    return np.array(selected)


def _lasso_selection(gram: np.ndarray, moments: np.ndarray, count: int) -> np.ndarray:
    """K-Lasso: the last point on the lasso path with at most `count` segments."""
    from sklearn.linear_model import lars_path_gram

    path = lars_path_gram(moments, gram, n_samples=1, method="lasso")[2].T
    return next(point.nonzero()[0] for point in path[::-1] if np.count_nonzero(point) <= count)
