from dataclasses import dataclass
from typing import Literal

from xaigate.errors import require


@dataclass(frozen=True)
class SanitySettings:
    images: int = 10  # 0 skips the check
    samples: int = 250  # the most model calls an explanation
    order: Literal["input_first", "output_first"] = "input_first"

    def __post_init__(self) -> None:
        require(self.images >= 0, f"sanity.images cannot be negative: {self.images}.")
        require(self.samples >= 10, f"sanity.samples must be at least 10, not {self.samples}.")


@dataclass(frozen=True)
class EvaluateSettings:
    images: int = 30
    split: Literal["train", "val", "test"] = "test"
    seed: int = 0  # picks the images and their samples; apart from the training seed, so that all cells pair up

    def __post_init__(self) -> None:
        require(self.images > 0, f"evaluate.images must be positive, not {self.images}.")
        require(self.seed >= 0, f"evaluate.seed cannot be negative: {self.seed}.")
