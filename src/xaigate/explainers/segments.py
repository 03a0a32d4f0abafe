"""Superpixels, and what a hidden one is filled with."""

from functools import lru_cache

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb, slic

from xaigate.explainers.quickshift import quickshift


def quickshift_segments(image: np.ndarray, kernel_size: float) -> np.ndarray:
    """lime's segmentation. Remembered, because every cell and randomisation stage explains the same images."""
    return _quickshift(image.tobytes(), image.shape, kernel_size).astype(np.int32)


@lru_cache(maxsize=256)
def _quickshift(pixels: bytes, shape: tuple[int, ...], kernel_size: float) -> np.ndarray:
    image = np.frombuffer(pixels, np.uint8).reshape(shape)
    segments = quickshift(image, kernel_size)
    return segments.astype(np.min_scalar_type(segments.max()))


def slic_segments(image: np.ndarray, count: int) -> np.ndarray:
    return slic(image, n_segments=count, sigma=1, start_label=0)


def felzenszwalb_segments(image: np.ndarray, count: int) -> np.ndarray:
    """It has no count of its own, so `count` sets the least size: a third of an equal share."""
    return felzenszwalb(image, scale=10, sigma=0.8, min_size=max(1, image[..., 0].size // (3 * count)))


def grid_segments(image: np.ndarray, count: int) -> np.ndarray:
    """The square grid whose number of cells is nearest to `count`."""
    side = round(count**0.5)
    rows, columns = (np.arange(length) * side // length for length in image.shape[:2])
    return rows[:, None] * side + columns


def mean_fill(image: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Each segment in its own mean colour, truncated to uint8 as lime does."""
    labels = segments.ravel()
    sums = np.stack([np.bincount(labels, image[..., channel].ravel()) for channel in range(3)], axis=1)
    return (sums / np.bincount(labels)[:, None]).astype(np.uint8)[segments]


def blur_fill(image: np.ndarray, share: float) -> np.ndarray:
    """A box blur whose side is `share` of the image's."""
    side = max(2, round(share * len(image)))
    return cv2.blur(image, (side, side))
