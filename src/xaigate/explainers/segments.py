"""Superpixels, and what a hidden one is filled with."""

from functools import lru_cache

import numpy as np
from skimage.segmentation import quickshift


def quickshift_segments(image: np.ndarray, kernel_size: float) -> np.ndarray:
    """lime's segmentation. Remembered, because every cell and randomisation stage explains the same images."""
    return _quickshift(image.tobytes(), image.shape, kernel_size).astype(np.int32)


@lru_cache(maxsize=256)
def _quickshift(pixels: bytes, shape: tuple[int, ...], kernel_size: float) -> np.ndarray:
    image = np.frombuffer(pixels, np.uint8).reshape(shape)
    segments = quickshift(image, kernel_size=kernel_size, max_dist=200, ratio=0.2, rng=42)
    return segments.astype(np.min_scalar_type(segments.max()))


def mean_fill(image: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Each segment in its own mean colour, truncated to uint8 as lime does."""
    labels = segments.ravel()
    sums = np.stack([np.bincount(labels, image[..., channel].ravel()) for channel in range(3)], axis=1)
    return (sums / np.bincount(labels)[:, None]).astype(np.uint8)[segments]
