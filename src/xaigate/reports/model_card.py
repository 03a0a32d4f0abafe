"""One page on a model that has been before the gate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xaigate.reports.page import render


@dataclass(frozen=True)
class Exhibit:
    image_id: str
    caption: str
    image: np.ndarray
    overlay: np.ndarray


@dataclass(frozen=True)
class ModelCard:
    name: str
    model: str
    outcome: str  # passed, overridden or refused
    summary: Sequence[str]
    checks: Sequence[Sequence[str]]  # name, status, value, limit, images, detail
    facts: Mapping[str, str]
    bound_to: Mapping[str, str]
    classes: Sequence[str]
    confusion: np.ndarray | None  # true classes in rows
    region: str  # what the white outline marks
    worst: Mapping[str, Sequence[Exhibit]] | None  # None: images are kept off this copy


def render_card(card: ModelCard) -> str:
    return render("model_card.html", card=card)
