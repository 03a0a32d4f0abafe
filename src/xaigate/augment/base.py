"""What every augmentation takes and returns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from xaigate.data.geometry import centre
from xaigate.data.store import PreparedSet
from xaigate.errors import require


@dataclass
class Batch:
    """Training images with their targets. The loss is share·CE(labels) + (1 − share)·CE(partners)."""

    images: torch.Tensor  # float32, N×C×H×W in 0–255 on any device; C is 1 or 3
    labels: torch.Tensor  # int64, N
    partners: torch.Tensor | None = None  # int64, N: the labels of the images that were mixed in
    share: float = 1.0
    uncropped: torch.Tensor | None = None  # `images` with the margin of data.resize around them, for random crops


def training_batch(data: PreparedSet, rows: np.ndarray, device: str = "cpu") -> Batch:
    labels = torch.tensor(data.labels[rows]).to(device, non_blocking=True)
    stored = torch.tensor(data.uncropped[rows]).to(device, non_blocking=True).permute(0, 3, 1, 2).float()
    kept = centre(stored.shape[-1], data.preprocessing.size)
    return Batch(stored[..., kept, kept], labels, uncropped=stored)


class Augmentation(Protocol):
    """Draws its parameters from `rng` on the host, applies them on the batch's device and leaves `batch` untouched."""

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch: ...


def upload(drawn: np.ndarray, device: torch.device) -> torch.Tensor:
    """Send drawn parameters to the device without waiting for the work queued there."""
    tensor = torch.from_numpy(np.ascontiguousarray(drawn, dtype=np.float32 if drawn.dtype.kind == "f" else None))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def require_between(key: str, value: float, low: float, high: float) -> None:
    require(low <= value <= high, f"aug.{key} must be between {low:g} and {high:g}, not {value!r}.")


def require_positive(key: str, value: float) -> None:
    require(0 < value < np.inf, f"aug.{key} must be a number above 0, not {value!r}.")
