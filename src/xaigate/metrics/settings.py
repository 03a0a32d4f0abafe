from dataclasses import dataclass
from typing import Literal

from xaigate.errors import require
from xaigate.metrics.registry import metric_paths


@dataclass(frozen=True)
class SanitySettings:
    images: int = 10  # 0 skips the check
    samples: int = 250  # the most model calls an explanation
    order: Literal["input_first", "output_first"] = "input_first"
    curve: bool = True  # false skips the stages before the last, which alone decides the verdict

    def __post_init__(self) -> None:
        require(self.images >= 0, f"sanity.images cannot be negative: {self.images}.")
        require(self.samples >= 10, f"sanity.samples must be at least 10, not {self.samples}.")


@dataclass(frozen=True)
class EvaluateSettings:
    images: int = 30
    split: Literal["train", "val", "test"] = "test"
    seed: int = 0  # picks the images and their samples; apart from the training seed, so that all cells pair up
    annotated: bool = False  # explain only images with a lesion mask
    metrics: tuple[str, ...] = ("default",)  # names in metrics/registry.py, or import paths
    organ: Literal["given", "auto"] = "given"  # auto: score against a computed organ mask where none is given

    def __post_init__(self) -> None:
        require(self.images > 0, f"evaluate.images must be positive, not {self.images}.")
        require(self.seed >= 0, f"evaluate.seed cannot be negative: {self.seed}.")
        require(metric_paths(self.metrics), "evaluate.metrics must name at least one, such as [default].")
