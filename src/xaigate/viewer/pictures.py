"""Pixels as a page takes them."""

import base64
import io

import numpy as np
from PIL import Image
from skimage.measure import find_contours

THUMBNAIL_SIDE = 96


def as_png(pixels: np.ndarray) -> str:
    """A data: URL, so that a picture needs no request, and no token, of its own."""
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def as_thumbnail(pixels: np.ndarray) -> str:
    small = Image.fromarray(pixels)
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return as_png(np.asarray(small))


def outline_of(mask: np.ndarray) -> list[list[tuple[float, float]]]:
    """Closed rings of (x, y), as shares of the image's side."""
    # Padding closes the rings at the border. It adds one to each index, and a pixel's centre lies a half past its own.
    rings = find_contours(np.pad(mask, 1), 0.5)
    return [[(x, y) for y, x in ((ring - 0.5) / mask.shape).round(4).tolist()] for ring in rings]
