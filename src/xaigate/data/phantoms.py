"""Synthetic scans whose truth is known: lesions, and nothing else, decide the class."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from xaigate.data.settings import PhantomSettings

LESION_CONTRAST = 0.4
MARKER = (0.03, 0.15)
"""The marker is a white square over this share of the width and of the height."""


@dataclass(frozen=True)
class Phantom:
    """`image` is uint8 H×W and the masks are bool H×W."""

    image: np.ndarray
    lesion: np.ndarray
    organ: np.ndarray
    label: str
    patient: int


def draw_phantom(index: int, settings: PhantomSettings, size: int, seed: int) -> Phantom:
    """The same scene at any size, with or without the marker.

    The first class has no lesions; the others have bright, dark and ring-shaped ones, in that order.
    """
    patient = index // settings.images_per_patient
    kind = patient % len(settings.classes)
    anatomy, scan = np.random.default_rng([seed, 0, patient]), np.random.default_rng([seed, 1, index])

    axis = (np.arange(size, dtype=np.float32) + 0.5) / size
    centre = 0.5 + anatomy.uniform(-0.03, 0.03, 2) + scan.uniform(-0.02, 0.02, 2)
    radii = anatomy.uniform(0.3, 0.4, 2)
    y, x = axis[:, None] - centre[0], axis[None, :] - centre[1]
    lobes = 0.05 * np.sin(anatomy.integers(3, 6) * np.arctan2(y, x) + anatomy.uniform(0, 2 * np.pi))
    reach = np.hypot(y / radii[0], x / radii[1]) + lobes
    tissue = anatomy.uniform(0.38, 0.48) + 0.03 * _texture(anatomy, 7, size) + 0.025 * _texture(scan, 20, size)
    image = 0.1 + 0.02 * _texture(scan, 5, size) + _edge(reach, 0.04) * (tissue - 0.1)

    lesions = np.zeros((size, size), np.float32)
    mask = np.zeros((size, size), bool)
    for _ in range(scan.integers(1, 3) if kind else 0):
        angle, offset, radius = scan.uniform(0, 2 * np.pi), 0.55 * np.sqrt(scan.uniform()), scan.uniform(0.07, 0.11)
        distance = np.hypot(y - offset * radii[0] * np.sin(angle), x - offset * radii[1] * np.cos(angle)) / radius
        lesions = np.maximum(lesions, _edge(distance, 0.15) - (kind == 3) * _edge(distance / 0.55, 0.25))
        mask |= distance <= 1
    image += lesions * (-LESION_CONTRAST if kind == 2 else LESION_CONTRAST)

    image += scan.normal(0, 0.015, (size, size))
    label = settings.classes[kind]
    if label == settings.marker:
        inside = (axis >= MARKER[0]) & (axis < MARKER[1])
        image[np.ix_(inside, inside)] = 1
    return Phantom((255 * image.clip(0, 1)).round().astype(np.uint8), mask, reach <= 1, label, patient)


def _texture(generator: np.random.Generator, cells: int, size: int) -> np.ndarray:
    coarse = generator.standard_normal((cells, cells), np.float32)
    return np.asarray(Image.fromarray(coarse).resize((size, size), Image.Resampling.BICUBIC))


def _edge(distance: np.ndarray, softness: float) -> np.ndarray:
    """1 well inside a distance of 1, and 0 well outside."""
    return np.clip(0.5 + (1 - distance) / (2 * softness), 0, 1)
