"""Refined LIME: segments that lie outside the organ get no weight.

That erases exactly the weight which reveals a shortcut, so a refined map is for reading and never for gating.
"""

from dataclasses import dataclass, fields, replace
from typing import ClassVar

import numpy as np

from xaigate.errors import require, unknown
from xaigate.explainers.base import Explanation
from xaigate.explainers.lime import Lime
from xaigate.explainers.organ import DETECTORS, Detector, mask_fault, organ_mask
from xaigate.scoring.classifier import Classifier


@dataclass(frozen=True, kw_only=True)
class RefinedLime(Lime):
    detector: Detector = "auto"  # for images that come without an organ mask
    inside: float = 0.8  # the share of a segment that must lie in the organ
    refined: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.detector not in DETECTORS:
            raise unknown("organ detector", self.detector, DETECTORS)
        require(0 < self.inside <= 1, f"explainer.inside must be above 0 and at most 1, not {self.inside}.")

    @property
    def plain(self) -> Lime:
        """The explainer whose maps this one refines."""
        return Lime(**{field.name: getattr(self, field.name) for field in fields(Lime)})

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        return self.refine(super().attribute(model, image, target, seed))

    def refine(self, plain: Explanation, organ: np.ndarray | None = None) -> Explanation:
        """Asks the model nothing. A given bool H×W `organ` wins over a computed one; a faulty one refines nothing."""
        segments, weights = plain.segments, plain.weights
        require(segments is not None and weights is not None, "Only a map over segments can be refined.")
        assert segments is not None and weights is not None
        if organ is None or not organ.any():
            organ = organ_mask(plain.image, self.detector)
            if fault := mask_fault(plain.image, organ):
                return replace(plain, organ_fault=fault)
        require(organ.shape == segments.shape, f"The organ mask is {organ.shape}, but the image is {segments.shape}.")
        labels = segments.ravel()
        kept = np.bincount(labels, organ.ravel() > 0) / np.bincount(labels) >= self.inside
        refined, sizes = np.where(kept, weights, 0.0), np.abs(weights)
        return replace(
            plain,
            attribution=refined[segments],
            weights=refined,
            stderr=None if plain.stderr is None else np.where(kept, plain.stderr, np.nan),
            removed_weight=float(sizes[~kept].sum() / sizes.sum()) if sizes.any() else 0.0,
            removed_segments=float(np.mean(~kept)),
        )
