from dataclasses import dataclass
from typing import Literal

from xaigate.errors import require


@dataclass(frozen=True)
class TrainSettings:
    epochs: int = 8
    batch: int = 32
    learning_rate: float = 0.001  # Adam's
    schedule: Literal["cosine", "step", "constant"] = "cosine"
    step_epoch: int = 40  # the step schedule changes to step_rate after so many epochs
    step_rate: float = 0.001
    loss: Literal["softmax", "one_vs_rest"] = "softmax"
    class_weights: bool = True  # N / Nᵢ
    keep: Literal["best", "last"] = "best"  # best: by balanced accuracy on validation data, then loss
    patience: int | None = None  # stop after so many epochs without a better one
    unknown_share: float = 0.0  # answer "unknown" below the confidence that this share of validation images miss
    mixed_precision: bool = True  # bfloat16, where it is quicker
    capture: bool = True  # on CUDA, replay the step as a graph; false for a network whose control flow varies
    folds: int = 1  # above 1: grouped k-fold instead of the set's own split
    fold: int = 0

    def __post_init__(self) -> None:
        require(self.epochs > 0, f"train.epochs must be positive, not {self.epochs}.")
        require(self.batch > 1, f"train.batch must be at least 2, not {self.batch}.")
        require(self.learning_rate > 0, f"train.learning_rate must be positive, not {self.learning_rate}.")
        require(self.step_rate > 0 and self.step_epoch > 0, "train.step_rate and train.step_epoch must be positive.")
        require(self.patience is None or self.patience > 0, "train.patience must be positive, or null.")
        require(
            0 <= self.unknown_share < 1,
            f"train.unknown_share must be at least 0 and below 1, not {self.unknown_share}.",
        )
        require(1 <= self.folds <= 100, f"train.folds must be from 1 to 100, not {self.folds}.")
        require(0 <= self.fold < self.folds, f"train.fold must be from 0 to {self.folds - 1}, not {self.fold}.")
