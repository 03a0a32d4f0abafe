"""The baseline: images as they are."""

from dataclasses import dataclass

import numpy as np

from xaigate.augment.base import Batch


@dataclass(frozen=True)
class NoAugmentation:
    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return batch
