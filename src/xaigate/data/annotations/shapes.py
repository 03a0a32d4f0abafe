"""Regions in an image's own coordinates, where pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from xaigate.data.masks import as_image
from xaigate.errors import require

CORNERS_OF_AN_ELLIPSE = 96
MAX_COORDINATE = 1e6


@dataclass(frozen=True)
class Bitmap:
    """A bool array with its top left corner at (x, y). It is decoded only when drawn, to save memory."""

    decode: Callable[[], np.ndarray]
    x: float = 0
    y: float = 0


@dataclass(frozen=True)
class Region:
    """`shape` is a bitmap, a polygon's N×2 (x, y) corners, or None for a point or a line, which has no area."""

    shape: np.ndarray | Bitmap | None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Drawing:
    """The regions of one image. `size` is the (width, height) they were drawn at, where the format records it.

    `upright` is set where the format is known to apply an image's EXIF orientation before drawing.
    """

    image: str
    regions: tuple[Region, ...]
    size: tuple[int, int] | None = None
    upright: bool = False


def polygon(corners: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray | None:
    points = np.asarray(corners, float).reshape(-1, 2)
    require((np.abs(points) < MAX_COORDINATE).all(), "a region has a coordinate that is not a pixel position")
    return points if len(points) >= 3 else None


def rectangle(x: float, y: float, width: float, height: float) -> np.ndarray | None:
    return polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])


def ellipse(x: float, y: float, across: float, down: float, angle: float = 0) -> np.ndarray | None:
    """The radii are `across` and `down` before a clockwise turn by `angle` radians."""
    around = np.linspace(0, 2 * np.pi, CORNERS_OF_AN_ELLIPSE, endpoint=False)
    points = complex(x, y) + (across * np.cos(around) + 1j * down * np.sin(around)) * np.exp(1j * angle)
    return polygon(np.column_stack([points.real, points.imag]))


def draw(regions: Sequence[Region], frame: tuple[int, int], side: int) -> Image.Image:
    """The union of the regions of an image of size `frame`, on a canvas whose longer side is `side`."""
    canvas = Image.new("L", (max(1, round(frame[0] * side / max(frame))), max(1, round(frame[1] * side / max(frame)))))
    scale = np.divide(canvas.size, frame)
    for region in regions:
        if isinstance(region.shape, Bitmap):
            bitmap = as_image(region.shape.decode())
            require((np.array(bitmap.size) <= np.add(frame, 1)).all(), "an annotated mask is larger than its image")
            left, top = (scale * (region.shape.x, region.shape.y)).round().astype(int).tolist()
            width, height = np.maximum(1, scale * bitmap.size).round().astype(int).tolist()
            canvas.paste(255, (left, top), bitmap.resize((width, height), Image.Resampling.BOX))
        elif region.shape is not None:
            require(
                (region.shape.min(axis=0) < frame).all() and (region.shape.max(axis=0) > 0).all(),
                f"an outline lies outside the {frame[0]}×{frame[1]} image; was it drawn at another size or turn?",
            )
            ImageDraw.Draw(canvas).polygon((region.shape * scale).ravel().tolist(), fill=255)
    return canvas
