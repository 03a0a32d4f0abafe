"""The one geometry that images and their masks share."""

import numpy as np
from PIL import Image

from xaigate.data.settings import MAX_SIZE, Aspect
from xaigate.errors import require, unknown

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)


def turn(image: Image.Image, orientation: int) -> Image.Image:
    """Apply an EXIF orientation."""
    return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def centre(side: int, size: int | None) -> slice:
    """The middle `size` of `side` rows or columns, placed as torchvision's CenterCrop places them; None is all."""
    if size is None:
        return slice(None)
    require(1 <= size <= side, f"The size must be from 1 to resize ({side}), not {size}.")
    start = round((side - size) / 2)
    return slice(start, start + size)


def crop_centre(pixels: np.ndarray, size: int | None) -> np.ndarray:
    """Of a square H×W or H×W×C array."""
    kept = centre(len(pixels), size)
    return np.ascontiguousarray(pixels[kept, kept])


def fit(image: Image.Image, size: int | None, aspect: Aspect, frame: tuple[int, int] | None = None) -> Image.Image:
    """Resize to `size` × `size`. A mask passes its image's (width, height) as `frame`, whatever its own size is."""
    if size is None:
        return image
    require(1 <= size <= MAX_SIZE, f"The size must be from 1 to {MAX_SIZE}, not {size}.")
    width, height = frame or image.size
    if aspect == "stretch":
        return image.resize((size, size), Image.Resampling.BILINEAR)
    if aspect == "crop":
        across, down = image.width * (1 - min(1, height / width)) / 2, image.height * (1 - min(1, width / height)) / 2
        box = (across, down, image.width - across, image.height - down)
        return image.resize((size, size), Image.Resampling.BILINEAR, box)
    if aspect == "pad":
        width, height = (max(1, round(side * size / max(width, height))) for side in (width, height))
        canvas = Image.new(image.mode, (size, size))
        canvas.paste(
            image.resize((width, height), Image.Resampling.BILINEAR), ((size - width) // 2, (size - height) // 2)
        )
        return canvas
    raise unknown("aspect", aspect, ("stretch", "pad", "crop"))
