"""The outline of one organ on a dark background, such as the head in an MRI slice."""

from collections.abc import Callable
from typing import Literal, get_args

import cv2
import numpy as np
from scipy import ndimage
from skimage import feature, filters

from xaigate.errors import require, unknown

Detector = Literal["auto", "canny", "laplace", "sobel", "otsu", "li"]
Fault = Literal["blank", "full", "hollow"]
DETECTORS: tuple[Detector, ...] = get_args(Detector)

WORKING_SIDE, THINNEST, WIDEST_GAP = 224, 11, 31  # pixels
CORNER = 0.12  # of the side
TISSUE_CONTRAST = 0.2  # how far tissue must rise from the background towards the bright tissue
LEAST_PART = 0.25  # of the largest part's area
DARK = 20  # of 255
LEAST_AREA, MOST_BACKGROUND, LEAST_SOLIDITY = 0.1, 0.1, 0.75


def organ_mask(image: np.ndarray, detector: Detector = "auto") -> np.ndarray:
    """bool H×W, of a uint8 H×W×3 image. The mask may be faulty: see `mask_fault`."""
    if detector not in DETECTORS:
        raise unknown("organ detector", detector, DETECTORS)
    require(image.dtype == np.uint8 and image.ndim == 3, f"Expected uint8 H×W×3, not {image.dtype} {image.shape}.")
    grey = image.mean(axis=2) / 255
    if not np.ptp(grey):
        return np.zeros(grey.shape, dtype=bool)
    return _auto(grey) if detector == "auto" else _PAPER[detector](grey)


def mask_fault(image: np.ndarray, mask: np.ndarray) -> Fault | None:
    """The three failures that the paper shows, or None.

    blank: under 10% of the image. full: the whole image, or over 10% of the dark background, which is the dark
    pixels that connect to the border or, behind a frame, to a corner. hollow: under 75% of its own convex hull.
    """
    if mask.mean() < LEAST_AREA:
        return "blank"
    dark = image.mean(axis=2) < DARK
    outside = _corners(dark.shape) | np.pad(np.zeros_like(dark[1:-1, 1:-1]), 1, constant_values=True)
    background = ndimage.binary_propagation(dark & outside, mask=dark)
    if mask.all() or mask[background].sum() > MOST_BACKGROUND * background.sum():
        return "full"
    return "hollow" if mask.sum() < LEAST_SOLIDITY * _hull(mask).sum() else None


def _above(values: np.ndarray, threshold: Callable[[np.ndarray], float] = filters.threshold_otsu) -> np.ndarray:
    return values > threshold(values)


def _enclosed(edges: np.ndarray) -> np.ndarray:
    """Edges are thickened by a pixel while they are filled, since one missing pixel would open the outline."""
    square = np.ones((3, 3), dtype=bool)
    return ndimage.binary_erosion(_largest_contour(ndimage.binary_dilation(edges, square)), square, border_value=1)


# The paper gives no parameters: these are scikit-image's defaults, with Otsu's threshold on an edge strength.
_PAPER: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "canny": lambda grey: _enclosed(feature.canny(grey)),
    "laplace": lambda grey: _enclosed(_above(np.abs(filters.laplace(grey)))),
    "sobel": lambda grey: _enclosed(_above(filters.sobel(grey))),
    "otsu": lambda grey: _largest_contour(_above(grey)),
    "li": lambda grey: _largest_contour(_above(grey, filters.threshold_li)),
}


def _auto(grey: np.ndarray) -> np.ndarray:
    """Otsu's threshold runs through tissue, and an edge detector needs an unbroken outline. This needs neither."""
    working = cv2.resize(grey, (WORKING_SIDE, WORKING_SIDE), interpolation=cv2.INTER_AREA)
    working = ndimage.median_filter(working, 3)
    background = np.median(working[_corners(working.shape)])
    brighter = working[working > background]
    if not brighter.size:
        return np.zeros(grey.shape, dtype=bool)
    tissue = working > background + TISSUE_CONTRAST * (np.percentile(brighter, 75) - background)
    parts, count = ndimage.label(_morph(tissue, cv2.MORPH_OPEN, THINNEST))  # without frames, rulers and lettering
    if not count:
        return np.zeros(grey.shape, dtype=bool)
    areas = np.bincount(parts[parts > 0])
    body = (areas >= LEAST_PART * areas.max())[parts]  # a dark fissure may part the hemispheres
    mask = _largest_contour(_morph(tissue & _hull(body), cv2.MORPH_CLOSE, WIDEST_GAP))
    return cv2.resize(mask.astype(np.float32), grey.shape[::-1], interpolation=cv2.INTER_AREA) >= 0.5


def _morph(mask: np.ndarray, operation: int, width: int) -> np.ndarray:
    """Padded, since OpenCV would take whatever touches the border to go on beyond it."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    return cv2.morphologyEx(np.pad(mask, width).astype(np.uint8), operation, disc)[width:-width, width:-width] > 0


def _corners(shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (np.abs((np.arange(side) + 0.5) / side - 0.5) > 0.5 - CORNER for side in shape)
    return np.outer(rows, columns)


def _largest_contour(found: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(found.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mask = np.zeros(found.shape, np.uint8)
    if contours:
        cv2.drawContours(mask, [max(contours, key=cv2.contourArea)], -1, (1,), cv2.FILLED)
    return mask.astype(bool)


def _hull(mask: np.ndarray) -> np.ndarray:
    corners = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8)))
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, (1,)).astype(bool)
