"""The original Mixup (Zhang et al., 2018): each batch draws its share from Beta(alpha, alpha)."""

from dataclasses import dataclass

import numpy as np

from xaigate.augment.base import Batch, require_between, require_positive
from xaigate.augment.mixup import blend


@dataclass(frozen=True)
class BetaMixup:
    p: float = 1.0
    alpha: float = 0.2

    def __post_init__(self) -> None:
        require_between("p", self.p, 0, 1)
        require_positive("alpha", self.alpha)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        if rng.random() >= self.p:
            return batch
        return blend(batch, rng.permutation(len(batch.images)), float(rng.beta(self.alpha, self.alpha)))
