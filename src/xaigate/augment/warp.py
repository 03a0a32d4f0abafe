"""A different affine map for each image of a batch, in one resampling pass."""

import numpy as np
import torch
from torch.nn import functional

from xaigate.augment.base import upload


def warp(images: torch.Tensor, matrices: np.ndarray, *, outside: str = "zeros") -> torch.Tensor:
    """Resample bilinearly. Each N×2×3 matrix takes an output position to its source, in pixels from the centre."""
    height, width = images.shape[-2:]
    half = np.array([width / 2, height / 2, 1.0])
    theta = upload(matrices * half / half[:2, None], images.device)
    # Under mixed precision the grid would be computed in 16 bits, which is a pixel off at 224 px.
    with torch.autocast(images.device.type, enabled=False):
        grid = functional.affine_grid(theta, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, padding_mode=outside, align_corners=False).clamp_(0, 255)


def identities(count: int) -> np.ndarray:
    return np.tile(np.eye(2, 3), (count, 1, 1))
