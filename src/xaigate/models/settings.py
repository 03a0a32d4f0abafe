from dataclasses import dataclass
from typing import Literal

from xaigate.errors import require

Library = Literal["timm", "torchvision"]
Colour = Literal["rgb", "bgr", "grey"]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# A row for each channel that a model takes, as shares of red, green and blue. Grey is Pillow's and OpenCV's.
COLOUR_MIXES = {
    "rgb": ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)),
    "bgr": ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0)),
    "grey": ((0.299, 0.587, 0.114),),
}


@dataclass(frozen=True)
class StockModel:
    """An imported network, exactly as its library builds it."""

    library: Library
    architecture: str
    outputs: int  # 1: a single logit, of the second class
    colour: Colour = "rgb"
    transform_input: bool = False  # of torchvision's Inception networks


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
