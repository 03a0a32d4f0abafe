"""A horizontal flip and a mild resized crop, each with its own coin."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from xaigate.augment.base import Batch, require_between, upload
from xaigate.augment.warp import identities, warp

ATTEMPTS = 10  # torchvision's RandomResizedCrop gives up after as many, and so keeps the whole image


@dataclass(frozen=True)
class FlipCrop:
    """`p` is the chance of the crop and, separately, of the flip. `flip=False` keeps left and right."""

    p: float = 0.5
    flip: bool = True
    min_area: float = 0.85
    min_ratio: float = 0.95
    max_ratio: float = 1.05

    def __post_init__(self) -> None:
        require_between("p", self.p, 0, 1)
        require_between("min_area", self.min_area, 0.01, 1)
        require_between("min_ratio", self.min_ratio, 0.1, 1)
        require_between("max_ratio", self.max_ratio, 1, 10)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        count, _, height, width = batch.images.shape
        return replace(batch, images=flip_and_crop(batch.images, *self.draw(count, height, width, rng)))

    def draw(self, count: int, height: int, width: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """N flips and N×4 boxes (top, left, height, width)."""
        flips = (rng.random(count) < self.p) & self.flip
        whole = np.array([height, width])
        area = rng.uniform(self.min_area, 1, (count, ATTEMPTS, 1))
        ratio = np.exp(rng.uniform(np.log(self.min_ratio), np.log(self.max_ratio), (count, ATTEMPTS, 1)))
        tried = np.rint(whole * np.sqrt(area * ratio ** np.array([-1, 1]))).astype(int).clip(min=1)
        fits = (tried <= whole).all(axis=2)
        cropped = (rng.random(count) < self.p) & fits.any(axis=1)
        sizes = np.where(cropped[:, None], tried[np.arange(count), fits.argmax(axis=1)], whole)
        return flips, np.hstack([rng.integers(0, whole - sizes + 1), sizes])


def flip_and_crop(images: torch.Tensor, flips: np.ndarray, boxes: np.ndarray) -> torch.Tensor:
    """Enlarge each image's box to the full size, then mirror it where `flips` says so."""
    height, width = images.shape[-2:]
    changed = np.flatnonzero(flips | (boxes[:, 2:] != (height, width)).any(axis=1))
    if not len(changed):
        return images
    top, left, rows, columns = boxes[changed].T
    matrices = identities(len(changed))
    matrices[:, 0, 0] = np.where(flips[changed], -1, 1) * columns / width
    matrices[:, 1, 1] = rows / height
    matrices[:, 0, 2] = left + (columns - width) / 2
    matrices[:, 1, 2] = top + (rows - height) / 2
    index = upload(changed, images.device)
    return images.index_copy(0, index, warp(images[index], matrices, outside="border"))
