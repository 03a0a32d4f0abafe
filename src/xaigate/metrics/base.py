"""What every metric takes and declares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from xaigate.errors import require
from xaigate.explainers.base import Explanation
from xaigate.metrics.score import Score
from xaigate.scoring.classifier import Classifier


@dataclass(frozen=True)
class Evidence:
    """One explained image."""

    explanation: Explanation
    model: Classifier
    explain: Callable[[np.ndarray, int], Explanation]  # the same explainer and class, given an image and a seed
    seed: int = 0  # the one that made `explanation`
    lesion: np.ndarray | None = None  # bool H×W
    organ: np.ndarray | None = None
    area: int | None = None  # of the top regions of a map without segments
    weighs_evidence: bool = True  # as the explainer's


@dataclass(frozen=True)
class Scale:
    """How to read one score."""

    name: str
    better: Literal["higher", "lower", "neither"]
    chance: str  # in words; each Score carries the number
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        require(
            self.name.isascii() and self.name.isidentifier(),
            f"A score's name may hold only letters, digits and _, not {self.name!r}.",
        )
        require(
            self.better in ("higher", "lower", "neither"),
            f"{self.name}: better is 'higher', 'lower' or 'neither', not {self.better!r}.",
        )


Measure = Callable[[Evidence], list[Score]]


@dataclass(frozen=True)
class Metric:
    """Gives some or all of the scores in `scales`; none where it does not apply to the explainer."""

    measure: Measure
    scales: tuple[Scale, ...]

    def __call__(self, evidence: Evidence) -> list[Score]:
        scores, who = self.measure(evidence), f"The metric {self.measure.__name__}"
        require(
            isinstance(scores, list) and all(isinstance(score, Score) for score in scores),
            f"{who} must return a list of Score.",
        )
        unused = [scale.name for scale in self.scales]
        for score in scores:
            require(score.metric in unused, f"{who} gave {score.metric!r} twice, or without declaring its Scale.")
            require(
                math.isfinite(score.value) or (math.isnan(score.value) and score.reason),
                f"{who} gave {score.value} for {score.metric}. An undefined score is Score(name, reason=...).",
            )
            unused.remove(score.metric)
        return scores


def metric(*scales: Scale) -> Callable[[Measure], Metric]:
    return lambda measure: Metric(measure, scales)
