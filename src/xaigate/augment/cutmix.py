"""CutMix (Yun et al., 2019): a box of each image is replaced by the same box of its partner."""

from dataclasses import dataclass

import numpy as np
import torch

from xaigate.augment.base import Batch, require_between, require_positive, upload


@dataclass(frozen=True)
class CutMix:
    """A batch draws one box size and each image its own position, wholly inside, so that one share is exact for all."""

    p: float = 0.5
    alpha: float = 1.0

    def __post_init__(self) -> None:
        require_between("p", self.p, 0, 1)
        require_positive("alpha", self.alpha)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        if rng.random() >= self.p:
            return batch
        count, _, height, width = batch.images.shape
        whole = np.array([height, width])
        size = np.rint(whole * np.sqrt(rng.beta(self.alpha, self.alpha))).astype(int)
        return paste(batch, rng.permutation(count), rng.integers(0, whole - size + 1, (count, 2)), size)


def paste(batch: Batch, partners: np.ndarray, corners: np.ndarray, size: np.ndarray) -> Batch:
    """Copy a box of `size` (height, width) at corners[i] (top, left) from image partners[i] into image i."""
    device = batch.images.device
    height, width = batch.images.shape[-2:]
    rows, columns = np.arange(height) - corners[:, :1], np.arange(width) - corners[:, 1:]
    in_rows = upload((rows >= 0) & (rows < size[0]), device)[:, None, :, None]
    in_columns = upload((columns >= 0) & (columns < size[1]), device)[:, None, None, :]
    index = upload(partners, device)
    images = torch.where(in_rows & in_columns, batch.images[index], batch.images)
    share = 1 - float(size.prod()) / (height * width)
    return Batch(images, batch.labels, batch.labels[index.to(batch.labels.device)], share)
