"""The one question that every explainer asks a model."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Progress = Callable[[int], None]
"""Told of each few perturbations that are done, perhaps by several threads. It stops the job by raising."""


def ignore(done: int) -> None: ...


@dataclass(frozen=True, eq=False)
class Perturbations:
    """N variants of an image: each shows the regions that its row of `keep` marks, and the fill elsewhere."""

    image: np.ndarray  # uint8, 3×H×W
    fill: np.ndarray  # uint8, 3×H×W
    regions: np.ndarray  # labels 0..D-1, 1×H×W, or 3×H×W where channels are hidden separately
    keep: np.ndarray  # bool, N×D
    averaged: bool = False  # the rows are random, and only what they show on average is wanted
    progress: Progress = ignore

    @cached_property
    def _digest(self) -> str:
        return arrays_digest(self.image, self.fill, self.regions, self.keep, np.array(self.averaged))

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Perturbations) and self._digest == other._digest


def arrays_digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
