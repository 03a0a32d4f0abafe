"""AutoAugment (Cubuk et al., 2019): each image gets one of 25 learned pairs of operations."""

from dataclasses import dataclass, replace

import numpy as np
from torchvision import transforms

from xaigate.augment.base import Batch
from xaigate.augment.operations import Step, apply_steps
from xaigate.augment.spaces import STANDARD, Space, Span, draw_amounts
from xaigate.errors import unknown

SPACE: Space = {**STANDARD, "Identity": Span(), "Invert": Span()}
STRONGEST = 9


@dataclass(frozen=True)
class AutoAugment:
    """`policy` names the data that the pairs were learned on: imagenet, cifar10 or svhn."""

    policy: str = "imagenet"

    def __post_init__(self) -> None:
        policies = [policy.value for policy in transforms.AutoAugmentPolicy]
        if self.policy not in policies:
            raise unknown("aug.policy", self.policy, policies)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return replace(batch, images=apply_steps(batch.images, self.draw(len(batch.images), rng)))

    def draw(self, count: int, rng: np.random.Generator) -> list[Step]:
        pairs = transforms.AutoAugment(transforms.AutoAugmentPolicy(self.policy)).policies
        steps = []
        for stage in zip(*(pairs[index] for index in rng.integers(len(pairs), size=count)), strict=True):
            operations = np.array([name if rng.random() < chance else "Identity" for name, chance, _ in stage])
            magnitudes = np.array([(magnitude or 0) / STRONGEST for *_, magnitude in stage])
            steps.append(draw_amounts(SPACE, operations, magnitudes, rng))
        return steps
