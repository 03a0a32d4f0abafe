"""RandAugment (Cubuk et al., 2020): a few random operations in a row, all at one magnitude."""

from dataclasses import dataclass, replace

import numpy as np

from xaigate.augment.base import Batch, require_between
from xaigate.augment.operations import Step, apply_steps
from xaigate.augment.spaces import STANDARD, Space, Span, draw_step

SPACE: Space = {**STANDARD, "Identity": Span()}
STRONGEST = 30


@dataclass(frozen=True)
class RandAugment:
    operations: int = 2
    magnitude: int = 9

    def __post_init__(self) -> None:
        require_between("operations", self.operations, 1, 10)
        require_between("magnitude", self.magnitude, 0, STRONGEST)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return replace(batch, images=apply_steps(batch.images, self.draw(len(batch.images), rng)))

    def draw(self, count: int, rng: np.random.Generator) -> list[Step]:
        return [draw_step(SPACE, np.full(count, self.magnitude / STRONGEST), rng) for _ in range(self.operations)]
