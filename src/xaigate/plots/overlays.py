"""Attributions drawn over their image. Orange speaks for the class and blue against, which colour-blind eyes part."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FOR, AGAINST, OUTLINE, BORDERS = (255, 140, 0), (0, 120, 255), (255, 255, 255), (240, 228, 66)
LEAST_SIDE = 224
OPACITY = 0.65


def outlined(image: np.ndarray, lesion: np.ndarray | None = None) -> np.ndarray:
    """The image, enlarged if small, with the lesion's outline."""
    return _with_outline(_enlarged(image, cv2.INTER_LINEAR), lesion)


def overlay(image: np.ndarray, attribution: np.ndarray, lesion: np.ndarray | None = None) -> np.ndarray:
    """uint8 H×W×3. The image turns grey, so that its own colours cannot pass for attribution."""
    grey = _enlarged(image, cv2.INTER_LINEAR).mean(axis=2, keepdims=True)
    strength = np.clip(_enlarged(attribution / _colour_limit(attribution)), -1, 1)[..., None]
    opacity = OPACITY * np.abs(strength)
    blended = (1 - opacity) * grey + opacity * np.where(strength > 0, FOR, AGAINST)
    return _with_outline(blended.round().astype(np.uint8), lesion)


def segment_borders(image: np.ndarray, segments: np.ndarray) -> np.ndarray:
    picture, labels = outlined(image), _enlarged(segments)
    picture[1:][labels[1:] != labels[:-1]] = BORDERS
    picture[:, 1:][labels[:, 1:] != labels[:, :-1]] = BORDERS
    return picture


def explanation_figure(image: np.ndarray, attribution: np.ndarray, lesion: np.ndarray | None = None) -> "Figure":
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    panels = figure.subplots(1, 2)
    pictures = {"Image": outlined(image, lesion), "Attribution": overlay(image, attribution, lesion)}
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        axes.imshow(picture)
        axes.set_title(title)
        axes.set_axis_off()
    limit = _colour_limit(attribution)
    colours = LinearSegmentedColormap.from_list("attribution", np.array([AGAINST, (128, 128, 128), FOR]) / 255)
    figure.colorbar(ScalarMappable(Normalize(-limit, limit), colours), ax=panels, label="against  ←  class  →  for")
    return figure


def _colour_limit(attribution: np.ndarray) -> float:
    """Not the maximum: a few extreme pixels would wash out all the rest."""
    size = np.abs(attribution)
    return float(np.percentile(size, 99) or size.max() or 1)


def _enlarged(array: np.ndarray, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
    factor = -(-LEAST_SIDE // len(array))
    return cv2.resize(array, None, fx=factor, fy=factor, interpolation=interpolation)


def _with_outline(picture: np.ndarray, lesion: np.ndarray | None) -> np.ndarray:
    if lesion is not None:
        contours, _ = cv2.findContours(_enlarged(lesion.astype(np.uint8)), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(picture, contours, -1, OUTLINE, 1, cv2.LINE_AA)
    return picture
