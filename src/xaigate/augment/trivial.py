"""TrivialAugment (Müller and Hutter, 2021): one random operation at one random magnitude for each image.

The ranges are those of the chest X-ray study, not torchvision's `TrivialAugmentWide`, which rotates by up to 135°
and posterises down to 2 bits.
"""

from dataclasses import dataclass, replace

import numpy as np

from xaigate.augment.base import Batch
from xaigate.augment.operations import Step, apply_steps
from xaigate.augment.spaces import STANDARD, Space, Span, draw_step, either_way

SPACE: Space = {
    **STANDARD,
    "Identity": Span(),
    "Solarize": Span(256, 0),
    **either_way(0.99, "ShearX", "ShearY"),
    **either_way(32 / 224, "TranslateX", "TranslateY"),
}
STRONGEST = 30


@dataclass(frozen=True)
class TrivialAugment:
    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return replace(batch, images=apply_steps(batch.images, self.draw(len(batch.images), rng)))

    def draw(self, count: int, rng: np.random.Generator) -> list[Step]:
        return [draw_step(SPACE, rng.integers(0, STRONGEST + 1, count) / STRONGEST, rng)]
