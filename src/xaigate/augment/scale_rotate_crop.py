"""The ABELE paper's augmentation: a random scale, rotation and crop, none of which distorts a lesion."""

from dataclasses import dataclass, replace

import numpy as np

from xaigate.augment.base import Batch, require_between, upload
from xaigate.augment.warp import warp
from xaigate.data.geometry import centre


@dataclass(frozen=True)
class ScaleRotateCrop:
    """The crop moves within the margin that `data.resize` or the enlargement leaves. Beyond the edge is a mirror."""

    p: float = 1.0
    min_scale: float = 0.875
    max_scale: float = 1.25
    degrees: float = 180.0

    def __post_init__(self) -> None:
        require_between("p", self.p, 0, 1)
        require_between("min_scale", self.min_scale, 0.25, 1)
        require_between("max_scale", self.max_scale, 1, 4)
        require_between("degrees", self.degrees, 0, 180)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        source = batch.images if batch.uncropped is None else batch.uncropped
        count, _, height, width = batch.images.shape
        matrices = self.draw(count, source.shape[2:], (height, width), rng)
        rows, columns = centre(source.shape[2], height), centre(source.shape[3], width)
        moved = warp(source, matrices, outside="reflection")[..., rows, columns]
        chosen = upload(rng.random(count) < self.p, source.device)
        return replace(batch, images=moved.where(chosen[:, None, None, None], batch.images))

    def draw(self, count: int, source: tuple[int, ...], crop: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """N×2×3 matrices for `warp`. `source` and `crop` are (height, width)."""
        scale = np.exp(rng.uniform(np.log(self.min_scale), np.log(self.max_scale), (count, 1)))
        angle = np.radians(rng.uniform(-self.degrees, self.degrees, (count, 1)))
        room = np.maximum(np.array(source[::-1]) - np.array(crop[::-1]) / scale, 0) / 2
        across, down = np.hsplit(rng.uniform(-1, 1, (count, 2)) * room, 2)
        cos, sin = np.cos(angle) / scale, np.sin(angle) / scale
        return np.hstack([cos, -sin, across, sin, cos, down]).reshape(count, 2, 3)
