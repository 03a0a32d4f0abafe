"""Mixup as in the chest X-ray study: a fixed share, random partners, and a whole batch mixed with probability `p`."""

from dataclasses import dataclass

import numpy as np
import torch

from xaigate.augment.base import Batch, require_between, upload


@dataclass(frozen=True)
class Mixup:
    p: float = 0.5
    share: float = 0.5

    def __post_init__(self) -> None:
        require_between("p", self.p, 0, 1)
        require_between("share", self.share, 0, 1)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        if rng.random() >= self.p:
            return batch
        return blend(batch, rng.permutation(len(batch.images)), self.share)


def blend(batch: Batch, partners: np.ndarray, share: float) -> Batch:
    """Keep `share` of image i and take the rest from image partners[i]."""
    index = upload(partners, batch.images.device)
    images = torch.lerp(batch.images[index], batch.images, share)
    return Batch(images, batch.labels, batch.labels[index.to(batch.labels.device)], share)
