"""Class-weighted losses, for plain and mixed labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from xaigate.augment.base import Batch


def inverse_frequency(labels: np.ndarray, classes: int) -> np.ndarray:
    """N / Nᵢ, the augmentation paper's equation 4."""
    return len(labels) / np.bincount(labels, minlength=classes)


@dataclass(frozen=True)
class Loss:
    class_weights: Tensor
    one_vs_rest: bool

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        if not self.one_vs_rest:
            return functional.cross_entropy(logits, labels, weight=self.class_weights)
        truth = (labels[:, None] == torch.arange(logits.shape[1], device=labels.device)).float()
        each = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(dim=1)
        weights = self.class_weights[labels]
        return (each * weights).sum() / weights.sum()

    def of_batch(self, logits: Tensor, batch: Batch) -> Tensor:
        if batch.partners is None:
            return self(logits, batch.labels)
        return batch.share * self(logits, batch.labels) + (1 - batch.share) * self(logits, batch.partners)
