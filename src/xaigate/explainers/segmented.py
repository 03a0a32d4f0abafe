"""What the explainers that hide segments share: how an image is cut, and what replaces a hidden part."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from xaigate.errors import require, unknown
from xaigate.explainers.base import Explainer
from xaigate.explainers.segments import (
    blur_fill,
    felzenszwalb_segments,
    grid_segments,
    mean_fill,
    quickshift_segments,
    slic_segments,
)
from xaigate.plugins import is_import_path, resolve

Segmenter = Callable[[np.ndarray], np.ndarray]
"""uint8 H×W×3 to H×W of whole numbers, in any numbering."""
Fill = Literal["mean", "constant", "blur"]

REFERENCE_SIZE = 224
FEWEST_SEGMENTS, MOST_SEGMENTS = 2, 4096
FEWEST_SAMPLES, MOST_SAMPLES = 10, 1_000_000
COUNTED = {"slic": slic_segments, "felzenszwalb": felzenszwalb_segments, "grid": grid_segments}
SEGMENTERS = ("quickshift", *COUNTED)


@dataclass(frozen=True, kw_only=True)
class Segmented(Explainer):
    segmenter: str | Segmenter = "quickshift"  # one of SEGMENTERS, a function, or a function's import path
    segments: int = 49  # about how many; not for quickshift
    kernel_size: float = 4.0  # of quickshift; larger gives fewer segments
    scale_kernel: bool = False  # take kernel_size as stated for 224 px, so that small images get as many segments
    fill: Fill = "mean"
    fill_value: int = 0  # the grey level of the constant fill
    fill_blur: float = 0.25  # the side of the blur fill's box, as a share of the image's

    def __post_init__(self) -> None:
        if self.segmenter not in SEGMENTERS:
            self._own_segmenter()
        if self.fill not in get_args(Fill):
            raise unknown("fill", self.fill, get_args(Fill))
        require(
            4 <= self.segments <= MOST_SEGMENTS,
            f"explainer.segments must be from 4 to {MOST_SEGMENTS}, not {self.segments}.",
        )
        require(1 <= self.kernel_size <= 50, f"explainer.kernel_size must be from 1 to 50, not {self.kernel_size}.")
        require(0 <= self.fill_value <= 255, f"explainer.fill_value must be from 0 to 255, not {self.fill_value}.")
        require(0 < self.fill_blur <= 1, f"explainer.fill_blur must be above 0 and at most 1, not {self.fill_blur}.")

    def segment(self, image: np.ndarray) -> np.ndarray:
        """H×W, labelled 0..D-1 with none left out."""
        if self.segmenter == "quickshift":
            scale = len(image) / REFERENCE_SIZE if self.scale_kernel else 1
            labels = quickshift_segments(image, max(1.0, self.kernel_size * scale))
            for_more, for_fewer = "Lower explainer.kernel_size", "Raise explainer.kernel_size"
        elif isinstance(self.segmenter, str) and self.segmenter in COUNTED:
            labels = COUNTED[self.segmenter](image, self.segments)
            for_more, for_fewer = "Raise explainer.segments", "Lower explainer.segments"
        else:
            labels = np.asarray(self._own_segmenter()(image.copy()))
            for_more = for_fewer = "Change your segmenter"
            require(
                labels.shape == image.shape[:2] and labels.dtype.kind in "iub",
                f"A segmenter must give whole numbers of shape {image.shape[:2]}, not {labels.dtype} {labels.shape}.",
            )
        found, segments = np.unique(labels, return_inverse=True)
        require(
            len(found) >= FEWEST_SEGMENTS,
            f"The image forms a single segment, which explains nothing. {for_more}, or use explainer.segmenter=grid.",
        )
        require(
            len(found) <= MOST_SEGMENTS,
            f"The image forms {len(found):,} segments; the limit is {MOST_SEGMENTS:,}. {for_fewer}.",
        )
        return segments.astype(np.int32)

    def hidden(self, image: np.ndarray, segments: np.ndarray) -> np.ndarray:
        """The image with every segment hidden."""
        if self.fill == "mean":
            return mean_fill(image, segments)
        if self.fill == "constant":
            return np.full_like(image, self.fill_value)
        return blur_fill(image, self.fill_blur)

    def _own_segmenter(self) -> Segmenter:
        found = self.segmenter
        if isinstance(found, str):
            if not is_import_path(found):
                raise unknown("segmenter", found, SEGMENTERS)
            found = resolve(found, "explainer.segmenter")
        require(callable(found), f"explainer.segmenter must name a function, and {self.segmenter} is none.")
        return found


@dataclass(frozen=True)
class Sampled(Segmented):
    """Scores `samples` sets of hidden segments an image."""

    samples: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            FEWEST_SAMPLES <= self.samples <= MOST_SAMPLES,
            f"explainer.samples must be from {FEWEST_SAMPLES} to {MOST_SAMPLES:,}, not {self.samples}.",
        )

    @property
    def calls(self) -> int:
        return self.samples

    @property
    def adaptive(self) -> bool:
        return False

    def limited_to(self, calls: int) -> Self:
        return replace(self, samples=min(self.samples, calls))
