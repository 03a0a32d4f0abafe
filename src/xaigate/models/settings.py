from dataclasses import dataclass

from xaigate.errors import require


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
