"""An image's masks and drawings as one mask, in the geometry of its stored pixels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from xaigate.data.annotations.shapes import Drawing, draw
from xaigate.data.geometry import SIDEWAYS, turn
from xaigate.data.images import Decoded
from xaigate.data.masks import decode_mask, fit_mask
from xaigate.data.settings import DataSettings
from xaigate.errors import BadInput

CANVAS = 1024
"""Outlines are drawn larger than they are stored, so that their edges fall within a fraction of a pixel."""


def outline(
    sources: Sequence[str | Drawing], image: Decoded, path: Path, root: Path, settings: DataSettings
) -> np.ndarray | None:
    """The union of the `sources` of the image that was read from `path`."""
    masks = []
    for source in sources:
        if isinstance(source, Drawing):
            try:
                mask = _drawn(source, image, settings)
            except BadInput as error:
                raise BadInput(f"{path}: {error}") from error
        else:
            mask, own_orientation = decode_mask(root / source)
            mask = turn(mask, own_orientation if own_orientation > 1 else _turn_needed(mask.size, image, settings))
        if _lies_across(mask.size, image.image.size):
            raise BadInput(f"{path}: its mask or annotation is turned by a quarter against the image")
        masks.append(fit_mask(mask, settings.preprocessing.stored_size, settings.aspect, image.image.size))
    return np.logical_or.reduce(masks) if masks else None


def _drawn(drawing: Drawing, image: Decoded, settings: DataSettings) -> Image.Image:
    orientation = (
        1 if drawing.upright and not drawing.size else _turn_needed(drawing.size, image, settings, drawing.upright)
    )
    width, height = image.image.size
    frame = drawing.size or ((height, width) if orientation in SIDEWAYS else (width, height))
    return turn(draw(drawing.regions, frame, max(CANVAS, 2 * settings.preprocessing.stored_size)), orientation)


def _turn_needed(size: tuple[int, int] | None, image: Decoded, settings: DataSettings, upright: bool = False) -> int:
    """The image's EXIF orientation, unless the annotation was made on the upright image. Its shape may tell."""
    width, height = image.image.size
    if size and image.orientation in SIDEWAYS and (shapes := (size[0] - size[1]) * (width - height)):
        return image.orientation if shapes < 0 else 1
    return 1 if upright or settings.annotation_frame == "upright" else image.orientation


def _lies_across(mask: tuple[int, int], image: tuple[int, int]) -> bool:
    ours, theirs = np.log(mask[0] / mask[1]), np.log(image[0] / image[1])
    return bool(abs(theirs) > 0.05 and abs(ours + theirs) < 0.02)
