"""Mask images, read by what they show rather than by how they are coded."""

import numpy as np
from PIL import Image

from xaigate.data.geometry import crop_centre, fit, turn
from xaigate.data.images import DEEP_MODES, Source, open_raster, opened, over_black
from xaigate.data.settings import Aspect

MAX_LABELS = 16
"""With more grey levels than this, a mask has soft edges rather than a level per structure."""


def read_mask(
    source: Source, size: int | None = None, *, aspect: Aspect = "stretch", resize: int | None = None
) -> np.ndarray:
    """A mask image as bool, H×W: true wherever it is not black."""
    return crop_centre(fit_mask(turn(*decode_mask(source)), resize or size, aspect), size)


def decode_mask(source: Source) -> tuple[Image.Image, int]:
    """The mask as 0 and 255 in mode L, and the EXIF orientation that is still to be applied to it."""
    with opened(source) as file:
        raster, orientation = open_raster(file)
        if raster.mode in DEEP_MODES:
            levels = np.asarray(raster)
            soft = len(np.unique(levels)) > MAX_LABELS
        else:
            shown = _brightness(raster)
            levels, soft = np.asarray(shown), shown.getcolors(MAX_LABELS) is None or raster.format == "JPEG"
        return as_image(levels > (levels.max() / 2 if soft else 0)), orientation


def _brightness(raster: Image.Image) -> Image.Image:
    shown = over_black(raster)
    if shown.getbbox() is None and raster.has_transparency_data:
        alpha = raster.convert("RGBA").getchannel("A")
        if alpha.getextrema()[0] == 0:  # Black paint on a transparent layer.
            return alpha
    if shown.mode == "L":
        return shown
    return Image.fromarray(np.maximum.reduce([np.asarray(band) for band in shown.split()]))


def as_image(mask: np.ndarray) -> Image.Image:
    return Image.fromarray(mask.astype(np.uint8) * 255)


def fit_mask(mask: Image.Image, size: int | None, aspect: Aspect, frame: tuple[int, int] | None = None) -> np.ndarray:
    """The pixels that are at least half covered. A lesion smaller than that keeps its best covered pixel."""
    coverage = np.asarray(fit(mask, size, aspect, frame))
    if coverage.max() >= 128 or mask.getbbox() is None:
        return coverage >= 128
    coverage = np.asarray(fit(mask.convert("F"), size, aspect, frame))
    return (coverage == coverage.max()) & (coverage > 0)
