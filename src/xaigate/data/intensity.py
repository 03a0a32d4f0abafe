"""From deep pixels to 8 bits."""

import numpy as np
from PIL import Image

from xaigate.data.settings import Window
from xaigate.errors import require

MAX_PIXELS = 64_000_000
"""Twice a full-field mammogram."""


def require_decodable(width: int, height: int, frames: int) -> None:
    require(
        width * height <= MAX_PIXELS,
        f"{width}×{height} pixels are more than the limit of {MAX_PIXELS:,}; scale it down",
    )
    require(frames == 1, f"it holds {frames} frames; export each frame that you need as an image of its own")


def window_range(window: Window) -> tuple[float, float]:
    """The values shown as black and white by DICOM's linear window (PS3.3 C.11.2.1.2.1)."""
    centre, width = window
    return centre - width / 2, centre + width / 2 - 1


def to_eight_bits(values: np.ndarray, shown: tuple[float, float] | None = None) -> Image.Image:
    """Map the range `shown` onto 0–255; by default the image's own range, so that nothing is clipped."""
    require(values.dtype.kind != "f" or np.isfinite(values).all(), "some of its pixels are not finite numbers")
    low, high = shown or (float(values.min()), float(values.max()))
    scaled = (values.astype(np.float32) - low) * (255 / (high - low or 1))
    return Image.fromarray(scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8))
