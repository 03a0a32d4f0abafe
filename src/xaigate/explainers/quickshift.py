"""Quick shift (Vedaldi and Soatto 2008): each pixel joins the nearest one of higher density.

It gives the labels of scikit-image's `quickshift(ratio=0.2, max_dist=200, rng=42)`, which is what lime calls, in a
fraction of the time: each pair of pixels is weighed once, and a pixel's search ends when nothing nearer can remain.
"""

from itertools import groupby, product
from math import ceil

import numpy as np
from skimage.color import rgb2lab

COLOUR_RATIO, FURTHEST_PARENT = 0.2, 200
TIE_SEED, TIE_NOISE = 42, 1e-5
FAR_COLOUR = 1e4  # of the margin, which so adds nothing to a density
PIXELS_AT_ONCE = 16_384  # keeps the work in the cache


def quickshift(image: np.ndarray, kernel_size: float) -> np.ndarray:
    """uint8 H×W×3 to H×W of labels from 0."""
    reach, shape = ceil(3 * kernel_size), image.shape[:2]
    # With a margin and flattened, a neighbour is a fixed number of places away.
    planes = (rgb2lab(image) * COLOUR_RATIO).transpose(2, 0, 1)
    colours = np.pad(planes, ((0, 0), (reach, reach + 1), (reach, 0)), constant_values=FAR_COLOUR).reshape(3, -1)
    width = shape[1] + reach
    places = ((np.arange(shape[0])[:, None] + reach) * width + np.arange(shape[1]) + reach).ravel()
    offsets = list(product(steps := range(-reach, reach + 1), steps))

    densities = np.full(colours.shape[1], -np.inf)
    noise = np.random.default_rng(TIE_SEED).normal(scale=TIE_NOISE, size=len(places))
    later = offsets[len(offsets) // 2 + 1 :]
    densities[places] = _densities(colours, range(places[0], places[-1] + 1), later, width, kernel_size)[places] + noise

    parents = _parents(colours, densities, places, offsets, width)
    while not np.array_equal(parents, further := parents[parents]):
        parents = further
    return np.unique(parents[places], return_inverse=True)[1].reshape(shape)


def _densities(
    colours: np.ndarray, span: range, later: list[tuple[int, int]], width: int, kernel_size: float
) -> np.ndarray:
    scaled, densities = colours / (2**0.5 * kernel_size), np.ones(colours.shape[1])
    for start in span[::PIXELS_AT_ONCE]:
        here = slice(start, min(start + PIXELS_AT_ONCE, span.stop))
        for down, right in later:
            there = slice(here.start + down * width + right, here.stop + down * width + right)
            gaps = scaled[:, here] - scaled[:, there]
            exponents = -(down**2 + right**2) / (2 * kernel_size**2) - np.einsum("cn,cn->n", gaps, gaps)
            weights = np.exp(np.maximum(exponents, -100, out=exponents), out=exponents)  # underflow is slow
            densities[here] += weights
            densities[there] += weights
    return densities


def _parents(
    colours: np.ndarray, densities: np.ndarray, places: np.ndarray, offsets: list[tuple[int, int]], width: int
) -> np.ndarray:
    """Ring by ring outwards. Of two equally near pixels, the first in reading order wins."""
    parents, nearest = np.arange(len(densities)), np.full(len(densities), np.inf)
    searching = places
    for radius, ring in groupby(sorted(offsets, key=_squared_length)[1:], _squared_length):
        searching = searching[nearest[searching] >= radius]
        down, right = np.array(list(ring)).T[:, :, None]
        others = searching + down * width + right
        distances = np.square(colours[:, None, searching] - colours[:, others]).sum(axis=0) + down**2 + right**2
        distances[(densities[others] <= densities[searching]) | (distances > FURTHEST_PARENT**2)] = np.inf
        best = distances.argmin(axis=0), np.arange(len(searching))
        distance, other = distances[best], others[best]
        tied = (distance == nearest[searching]) & (other < parents[searching]) & np.isfinite(distance)
        nearer = (distance < nearest[searching]) | tied
        nearest[searching[nearer]], parents[searching[nearer]] = distance[nearer], other[nearer]
    return parents


def _squared_length(offset: tuple[int, int]) -> int:
    return offset[0] ** 2 + offset[1] ** 2
