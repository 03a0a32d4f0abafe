"""A different affine map for each image of a batch, in one resampling pass."""

import numpy as np
import torch
from torch.nn import functional

from xaigate.augment.base import upload


def warp(images: torch.Tensor, matrices: np.ndarray, *, outside: str = "zeros") -> torch.Tensor:
    """Resample bilinearly. Each N×2×3 matrix takes an output position to its source, in pixels from the centre."""
    height, width = images.shape[-2:]
    half = np.array([width / 2, height / 2, 1.0])
    across, down, offset = upload(matrices * half / half[:2, None], images.device)[:, None, None].unbind(-1)
    # affine_grid multiplies matrices, which mixed precision and TF32 would round to a visible share of a pixel.
    x, y = ((2 * torch.arange(side, device=images.device) + 1) / side - 1 for side in (width, height))
    grid = (across * x[:, None] + offset) + down * y[:, None, None]
    return functional.grid_sample(images, grid, padding_mode=outside, align_corners=False).clamp_(0, 255)


def identities(count: int) -> np.ndarray:
    return np.tile(np.eye(2, 3), (count, 1, 1))
