"""Muon (Jordan et al. 2024) for the autoencoder's matrices, and Adam for the rest.

An image's faint components get tiny gradients, which Adam is slow to follow; Muon moves every direction alike.
torch's own Muon takes no convolutions, and computes in bfloat16 even on processors that must emulate it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
DISCRIMINATOR_RATE = 0.1  # as a share of the autoencoder's


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values moved to about 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix, (a, b, c) = matrix / (matrix.norm() + 1e-12), NEWTON_SCHULZ
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class MuonWithAdam(torch.optim.Adam):
    def __init__(self, autoencoder: Iterable[Tensor], discriminator: Iterable[Tensor], dtype: torch.dtype) -> None:
        weights, self._dtype = list(autoencoder), dtype
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in weights if weight.ndim > 1], "share": 1.0},
            {"params": [weight for weight in weights if weight.ndim == 1], "share": 1.0},
            {"params": list(discriminator), "share": DISCRIMINATOR_RATE, "betas": (0.5, 0.99)},
        ]
        super().__init__(groups, betas=(MOMENTUM, 0.99), fused=True)

    @torch.no_grad()
    def advance(self, rate: float) -> None:
        """Take a step and clear the gradients. Stages that have not joined yet have none, and stay as they are."""
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                if not (state := self.state[weight]):
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                as_large_as_adams = 0.2 * max(ahead.shape) ** 0.5
                weight.sub_(orthogonalised(ahead.to(self._dtype)).reshape(weight.shape), alpha=rate * as_large_as_adams)
                weight.grad = None
        for group in self.param_groups:
            group["lr"] = rate * group["share"]
        self.step()
        self.zero_grad()
