"""Thumbnails with their masks drawn, to see at a glance whether they line up."""

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion

LESION_COLOUR = (255, 64, 64)
ORGAN_COLOUR = (64, 200, 255)


def outlined(image: np.ndarray, lesion: np.ndarray | None, organ: np.ndarray | None, side: int = 144) -> np.ndarray:
    """A uint8 H×W×3 image as a `side`×`side` tile, with the edges of its bool H×W masks in colour."""
    tile = np.array(Image.fromarray(image).resize((side, side), Image.Resampling.BILINEAR))
    for mask, colour in ((organ, ORGAN_COLOUR), (lesion, LESION_COLOUR)):
        if mask is not None:
            coverage = np.asarray(
                Image.fromarray(mask.astype(np.float32)).resize((side, side), Image.Resampling.BILINEAR)
            )
            inside = (coverage >= coverage.max() / 2) & (coverage > 0)
            tile[inside & ~binary_erosion(inside)] = colour
    return tile
