"""Where training stands after an epoch, kept so that a killed run goes on to the same result."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from torch import nn

from xaigate.durable import replacing
from xaigate.progress import say


@dataclass
class Checkpoint:
    curves: list[dict[str, float]] = field(default_factory=list)
    kept_epoch: int = 0
    kept_weights: dict[str, torch.Tensor] = field(default_factory=dict)

    def save(self, path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        # Given a name instead of a file, torch does not say why a write failed.
        with replacing(path) as partial, partial.open("wb") as file:
            torch.save((vars(self), network.state_dict(), optimiser.state_dict()), file)

    @classmethod
    def resume(cls, path: Path | None, network: nn.Module, optimiser: torch.optim.Optimizer) -> Self:
        """Put the network and optimiser back as they were; with no file, start afresh."""
        if path is None or not path.exists():
            return cls()
        try:
            progress, weights, moments = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            say(f"The checkpoint {path} is damaged, so training starts again.")
            return cls()
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        return cls(**progress)
