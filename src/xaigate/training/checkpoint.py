"""Where training stands after an epoch, kept so that a killed run goes on to the same result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from torch import nn


@dataclass
class Checkpoint:
    curves: list[dict[str, float]] = field(default_factory=list)
    kept_epoch: int = 0
    kept_weights: dict[str, torch.Tensor] = field(default_factory=dict)

    def save(self, path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        torch.save((vars(self), network.state_dict(), optimiser.state_dict()), partial)
        partial.replace(path)

    @classmethod
    def resume(cls, path: Path | None, network: nn.Module, optimiser: torch.optim.Optimizer) -> Self:
        """Put the network and optimiser back as they were; with no file, start afresh."""
        if path is None or not path.exists():
            return cls()
        progress, weights, moments = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
        return cls(**progress)
