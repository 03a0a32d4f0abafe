"""The weights that classic LIME reaches with endless samples.

They are linear in the model's output f, so weights(f) = weights(g) + weights(f − g) for any g. Here g is a polynomial
in the mask, fitted to the logits. Its weights come from free masks, and only the small f − g from the real samples.
Each sample meets a g that was fitted without it, so a poor g costs precision and adds no bias.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from xaigate.explainers import surrogate
from xaigate.explainers.adjusted.free_masks import FreeMasks
from xaigate.explainers.adjusted.ridge import fit_polynomial
from xaigate.explainers.adjusted.terms import likely_terms
from xaigate.models.graph import Activation

MOST_TERMS, MOST_RIVALS = 500, 3
FEWEST_BITS, MOST_BITS = 16, 22
LEAST_PROBABILITY = 1e-15
ENDLESS = 1e9  # samples, beside which lime's ridge penalties vanish


def complementary_masks(samples: int, segments: int, rng: np.random.Generator) -> np.ndarray:
    """Random masks, each followed by its complement."""
    drawn = rng.integers(0, 2, (samples // 2, segments), dtype=bool)
    return np.stack([drawn, ~drawn], axis=1).reshape(-1, segments)


@dataclass(frozen=True)
class Problem:
    """Classic LIME's regression in the limit, on a constant and the segments' signs."""

    gram: np.ndarray  # (1+D)×(1+D), exact
    moments: np.ndarray  # 1+D, estimated
    covariance: np.ndarray  # of that estimate

    def fit(self, features: int | None, selection: surrogate.Selection) -> tuple[surrogate.Fit, np.ndarray]:
        """The surrogate on 0/1 bits, and its weights' standard errors."""
        total, means = self.gram[0, 0], self.gram[0, 1:] / self.gram[0, 0]
        gram, moments = self.gram[1:, 1:] - total * np.outer(means, means), self.moments[1:] - means * self.moments[0]
        selected = surrogate.select(ENDLESS * gram, ENDLESS * moments, features, selection)
        used = np.append(0, selected + 1)
        inverse = np.linalg.inv(self.gram[np.ix_(used, used)])
        solution = inverse @ self.moments[used]
        variances = (inverse @ self.covariance[np.ix_(used, used)] * inverse).sum(axis=1)
        weights, errors = np.zeros(len(means)), np.full(len(means), np.nan)
        weights[selected], errors[selected] = 2 * solution[1:], 2 * np.sqrt(variances[1:].clip(0))
        return surrogate.Fit(weights, float(solution[0] - solution[1:].sum()), selected), errors


def adjusted_problem(
    keep: np.ndarray,
    probabilities: np.ndarray,
    target: int,
    activation: Activation,
    segments: np.ndarray,
    rng: np.random.Generator,
) -> Problem:
    """`keep` comes from `complementary_masks`, and `probabilities` is N×classes."""
    count, outputs = keep.shape[1], probabilities[:, target]
    closeness = surrogate.closeness(np.arange(count + 1) / count)
    free = FreeMasks(count, int(np.clip(len(keep).bit_length() + 5, FEWEST_BITS, MOST_BITS)), rng)

    # The last column is the probability itself, for a model whose logits are the less regular of the two.
    columns = np.column_stack([_log_odds(probabilities, target, activation), outputs])
    centre = columns.mean(axis=0)
    drawn, inverted = columns[::2] - centre, columns[1::2] - centre
    odd_terms, even_terms = likely_terms(segments, min(MOST_TERMS, len(keep)))
    odd = fit_polynomial(odd_terms, keep[::2], (drawn - inverted) / 2)
    even = fit_polynomial(even_terms, keep[::2], (drawn + inverted) / 2)
    left_out = centre + np.stack([even.left_out + odd.left_out, even.left_out - odd.left_out], 1).reshape(columns.shape)

    links: list[Callable[[np.ndarray], np.ndarray]] = [_from_log_odds, lambda values: values[:, -1]]
    link = min(links, key=lambda link: np.square(outputs - link(left_out)).sum())
    members, coefficients = np.vstack([odd.members, even.members]), np.vstack([odd.coefficients, even.coefficients])
    modelled = link(centre + free.evaluate(members, coefficients))

    # A constant has no weights, so taking the mean out keeps the free masks' slight imbalance out of them.
    gram, level = _gram(closeness), np.average(modelled, weights=closeness[free.shown])
    missed = closeness[keep.sum(axis=1)] * (outputs - link(left_out))
    by_pair = np.column_stack(
        [missed[::2] + missed[1::2], (missed[::2] - missed[1::2])[:, None] * (2.0 * keep[::2] - 1)]
    )
    moments = level * gram[0] + free.means(closeness[free.shown] * (modelled - level)) + by_pair.mean(axis=0) / 2
    return Problem(gram, moments, np.cov(by_pair.T) / 4 / len(by_pair))


def _log_odds(probabilities: np.ndarray, target: int, activation: Activation) -> np.ndarray:
    """Of the target against each of its strongest rivals, and against all the rest."""
    own = probabilities[:, [target]]
    if activation == "sigmoid":
        rivals = 1 - own
    else:
        others = np.delete(probabilities, target, axis=1)
        others = others[:, np.argsort(-others.mean(axis=0))]
        rivals = np.add.reduceat(others, np.arange(min(MOST_RIVALS, others.shape[1])), axis=1)
    return np.log(own.clip(LEAST_PROBABILITY) / rivals.clip(LEAST_PROBABILITY))


def _from_log_odds(values: np.ndarray) -> np.ndarray:
    odds = values[:, :-1].T
    lowest = odds.min(axis=0)
    return expit(lowest - np.log(np.exp(lowest - odds).sum(axis=0)))


def _gram(closeness: np.ndarray) -> np.ndarray:
    """A mask's weight depends only on how many segments it shows, so three sums give every entry."""
    count = len(closeness) - 1
    shown = np.arange(count + 1)
    mass, sign_sum = closeness * binom.pmf(shown, count, 0.5), 2 * shown - count
    gram = np.full((count + 1, count + 1), mass @ (sign_sum**2 - count) / (count * (count - 1)))
    gram[0] = gram[:, 0] = mass @ sign_sum / count
    np.fill_diagonal(gram, mass.sum())
    return gram
