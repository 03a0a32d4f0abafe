"""AugMix (Hendrycks et al., 2020): an image blended with several chains of operations on itself.

This is the image transform alone, as in torchvision, without the paper's consistency loss.
"""

from dataclasses import dataclass, replace

import numpy as np

from xaigate.augment.base import Batch, require_between, require_positive, upload
from xaigate.augment.operations import Step, apply_steps
from xaigate.augment.spaces import STANDARD, Space, Span, draw_step, either_way

SPACE: Space = {**STANDARD, "Posterize": Span(4, 0), **either_way(1 / 3, "TranslateX", "TranslateY")}
LEVELS = 10


@dataclass(frozen=True)
class AugMix:
    """`chains` chains of 1 to `depth` operations, each at one of the `severity` weakest of ten magnitudes."""

    severity: int = 3
    chains: int = 3
    depth: int = 3
    alpha: float = 1.0

    def __post_init__(self) -> None:
        require_between("severity", self.severity, 1, LEVELS)
        require_between("chains", self.chains, 1, 10)
        require_between("depth", self.depth, 1, 10)
        require_positive("alpha", self.alpha)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        weights, chains = self.draw(len(batch.images), rng)
        original, *shares = upload(weights.T, batch.images.device)[..., None, None, None]
        blend = original * batch.images
        for share, chain in zip(shares, chains, strict=True):
            blend.addcmul_(share, apply_steps(batch.images, chain))
        return replace(batch, images=blend.clamp_(0, 255))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, list[list[Step]]]:
        """N×(1 + chains) blending weights, the original's first, and the steps of each chain."""
        original = rng.beta(self.alpha, self.alpha, (count, 1))
        weights = np.hstack([original, (1 - original) * rng.dirichlet([self.alpha] * self.chains, count)])
        return weights, [self._draw_chain(count, rng) for _ in range(self.chains)]

    def _draw_chain(self, count: int, rng: np.random.Generator) -> list[Step]:
        lengths = rng.integers(1, self.depth + 1, count)
        steps = (
            draw_step(SPACE, rng.integers(self.severity, size=count) / (LEVELS - 1), rng) for _ in range(self.depth)
        )
        return [
            Step(np.where(position < lengths, step.operations, "Identity"), step.amounts)
            for position, step in enumerate(steps)
        ]
