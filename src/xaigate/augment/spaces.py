"""Search spaces: which operations a policy may draw, and how strong each may be."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from xaigate.augment.operations import Step


class Span(NamedTuple):
    """An operation's amount at the weakest and the strongest magnitude. A signed one goes either way."""

    weakest: float = 0.0
    strongest: float = 0.0
    signed: bool = False


Space = Mapping[str, Span]


def either_way(strongest: float, *operations: str) -> dict[str, Span]:
    return dict.fromkeys(operations, Span(0.0, strongest, signed=True))


# The ranges of AutoAugment, which the later methods vary.
STANDARD: Space = {
    "AutoContrast": Span(),
    "Equalize": Span(),
    "Posterize": Span(8, 4),
    "Solarize": Span(255, 0),
    **either_way(30, "Rotate"),
    **either_way(0.3, "ShearX", "ShearY"),
    **either_way(150 / 331, "TranslateX", "TranslateY"),
    **either_way(0.9, "Brightness", "Color", "Contrast", "Sharpness"),
}


def draw_amounts(space: Space, operations: np.ndarray, magnitudes: np.ndarray, rng: np.random.Generator) -> Step:
    """Turn magnitudes in 0–1 into amounts, tossing a coin for the direction of the signed operations."""
    weakest, strongest, signed = np.array([space[name] for name in operations], dtype=float).reshape(-1, 3).T
    direction = np.where(rng.random(len(operations)) < signed / 2, -1, 1)
    return Step(operations, direction * (weakest + magnitudes * (strongest - weakest)))


def draw_step(space: Space, magnitudes: np.ndarray, rng: np.random.Generator) -> Step:
    """An operation for each magnitude, all being equally likely."""
    return draw_amounts(space, rng.choice(sorted(space), len(magnitudes)), magnitudes, rng)
