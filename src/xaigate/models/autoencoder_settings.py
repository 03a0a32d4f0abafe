"""How the autoencoder is trained. Imports stay light."""

import math
from dataclasses import dataclass
from typing import Literal

from xaigate.errors import require

SIDES = (7, 14, 28, 56, 112, 224)


@dataclass(frozen=True)
class AutoencoderSettings:
    side: int | None = None  # of the last stage, one of SIDES; null takes the one nearest to data.size
    latent: int = 256
    steps: int = 3000  # in the last stage
    growing_steps: int = 500  # in each stage before it
    batch: int = 32
    learning_rate: float = 0.002
    noise: float = 0.1  # σ on the encoder's input (pixels in -1..1) and on the discriminator's
    adversary: float = 0.01  # the weight of fooling the discriminator, beside the logarithm of the squared error
    turn: Literal["auto", "always", "never"] = "auto"  # flip and turn training images; auto: unless they are grey
    mixed_precision: bool = True  # bfloat16, where it is quicker

    def __post_init__(self) -> None:
        require(self.side in (None, *SIDES), f"autoencoder.side must be null or one of {SIDES}, not {self.side}.")
        require(2 <= self.latent <= 2048, f"autoencoder.latent must be from 2 to 2048, not {self.latent}.")
        require(
            self.steps > 0 and self.growing_steps > 0,
            "autoencoder.steps and autoencoder.growing_steps must be positive.",
        )
        require(2 <= self.batch <= 1024, f"autoencoder.batch must be from 2 to 1024, not {self.batch}.")
        require(self.learning_rate > 0, f"autoencoder.learning_rate must be positive, not {self.learning_rate}.")
        require(0 <= self.noise <= 1, f"autoencoder.noise must be from 0 to 1, not {self.noise}.")
        require(self.adversary >= 0, f"autoencoder.adversary must not be negative, and is {self.adversary}.")
        require(
            self.turn in ("auto", "always", "never"), f"autoencoder.turn is auto, always or never, not {self.turn!r}."
        )

    def stages(self, size: int) -> int:
        """How many stages images of `size` pixels get."""
        last = self.side or min(SIDES, key=lambda side: abs(math.log(side / size)))
        return SIDES.index(last) + 1
