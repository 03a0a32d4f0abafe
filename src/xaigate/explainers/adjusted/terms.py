"""Which segments act together. A network pools local features, so those that lie close together do."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter

CELLS, REACH = 28, 2.0  # a grid over the image, and the width of a neighbourhood on it
SEGMENTS_IN_REACH, LARGEST_SEGMENTS = 8, 40
# Prior variances, in proportion to that of all the local terms of one order.
MAIN_EFFECTS, DISTANT_PAIRS, CONSTANT = 16.0, 0.2, 100.0


@dataclass(frozen=True)
class Terms:
    """Products of segments' signs: +1 for a segment that is shown, −1 for one that is hidden."""

    members: np.ndarray  # T×3 segments; the number D pads a shorter product
    scales: np.ndarray  # T: the prior's standard deviation of each coefficient

    def values(self, keep: np.ndarray) -> np.ndarray:
        """N×T, scaled."""
        signs = np.vstack([keep.T * np.int8(2) - np.int8(1), np.ones(len(keep), np.int8)])
        first, second, third = (signs[column] for column in self.members.T)
        return (first * second * third).T * self.scales


def likely_terms(segments: np.ndarray, most: int) -> tuple[Terms, Terms]:
    """The odd terms, which change sign when a mask is inverted, and the even ones, which do not."""
    count = int(segments.max()) + 1
    rows, columns = (np.arange(length) * CELLS // length for length in segments.shape)
    areas = np.bincount(((segments * CELLS + rows[:, None]) * CELLS + columns).ravel(), minlength=count * CELLS**2)
    near = gaussian_filter(areas.reshape(count, CELLS, CELLS).astype(np.float32), REACH, axes=(1, 2))
    near = near[:, 1::2, 1::2].reshape(count, -1).astype(np.float64)
    near /= near.sum(axis=0)
    singles = np.arange(count)[:, None], np.full(count, MAIN_EFFECTS / count)
    constant = np.empty((1, 0), int), np.array([CONSTANT])
    distant, variances = _strongest(near.sum(axis=1, keepdims=True), LARGEST_SEGMENTS, 2, most // 2)
    odd = [singles, _strongest(near, SEGMENTS_IN_REACH, 3, most)]
    even = [constant, _strongest(near, SEGMENTS_IN_REACH, 2, most), (distant, DISTANT_PAIRS * variances)]
    return _merged(odd, count), _merged(even, count)


def _strongest(shares: np.ndarray, among: int, order: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Sets of `order` segments, by the product of their `shares` (D×places) summed over places. Variances sum to 1."""
    leading = np.argsort(-shares, axis=0)[:among].T
    subsets = np.array(list(combinations(range(leading.shape[1]), order)), int).reshape(-1, order)
    members = np.sort(leading[:, subsets], axis=2)
    products = shares[members, np.arange(len(leading))[:, None, None]].prod(axis=2)
    members, variances = _summed(members.reshape(-1, order), products.ravel(), len(shares))
    chosen = np.argsort(-variances)[: min(most, np.count_nonzero(variances))]
    return members[chosen], variances[chosen] / variances[chosen].sum()


def _merged(groups: list[tuple[np.ndarray, np.ndarray]], count: int) -> Terms:
    padded = [np.pad(members, ((0, 0), (0, 3 - members.shape[1])), constant_values=count) for members, _ in groups]
    members, variances = _summed(np.vstack(padded), np.concatenate([variances for _, variances in groups]), count + 1)
    return Terms(members, np.sqrt(variances))


def _summed(members: np.ndarray, variances: np.ndarray, base: int) -> tuple[np.ndarray, np.ndarray]:
    """Each set once."""
    _, first, copies = np.unique(members @ base ** np.arange(members.shape[1]), return_index=True, return_inverse=True)
    return members[first], np.bincount(copies, variances)
