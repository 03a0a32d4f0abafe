from dataclasses import dataclass
from typing import Literal

from xaigate.errors import require

Library = Literal["timm", "torchvision"]


@dataclass(frozen=True)
class StockModel:
    """An imported network, exactly as its library builds it."""

    library: Library
    architecture: str
    channels: int = 3
    outputs: int = 2  # 1: a single logit, of the second class


@dataclass(frozen=True)
class ModelSettings:
    architecture: str = "resnet18.a1_in1k"
    weights: str = "pretrained"  # or "random", or a local file for timm to load
    hidden: tuple[int, ...] = ()  # widths of dense layers before the output layer
    dropout: float = 0.0  # before the output layer
    frozen: bool = False  # train the head alone

    def __post_init__(self) -> None:
        require(all(width > 0 for width in self.hidden), "model.hidden takes positive widths, such as [256].")
        require(0 <= self.dropout < 1, f"model.dropout must be at least 0 and below 1, not {self.dropout}.")
