"""What ABELE and LORE give beyond a map."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from xaigate.explainers.abele.rules import Rule
from xaigate.explainers.base import Explanation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 4


@dataclass(frozen=True, kw_only=True)
class RuleExplanation(Explanation):
    """Its fidelities are the shares of neighbours on which the tree agrees with the model."""

    classes: tuple[str, ...]
    predicted: int  # the model's class of the image, which `target` need not be
    rule: Rule
    counter_rules: list[Rule]  # those that the model confirms
    neighbourhood: dict[str, int]  # neighbours by the model's class
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """Everything but the pictures, for JSON."""
        return {
            "class": self.classes[self.target],
            "predicted": self.classes[self.predicted],
            "rule": str(self.rule),
            "counter_rules": list(map(str, self.counter_rules)),
            "neighbourhood": self.neighbourhood,
            **{part.name: getattr(self, part.name) for part in fields(self) if part.name.startswith("fidelity")},
            "notes": self.notes,
        }

    def save(self, path: Path) -> None:
        """The map as an .npz file, which `Explanation.load` opens, and the summary as .json beside it."""
        Explanation(**{part.name: getattr(self, part.name) for part in fields(Explanation)}).save(path)
        text = json.dumps(self.summary(), indent=2, ensure_ascii=False)
        Path(path).with_suffix(".json").write_text(text, encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class AbeleExplanation(RuleExplanation):
    """The attribution is the image less its exemplars, in 0..1: positive where the image is the brighter."""

    reconstruction: np.ndarray  # uint8, H×W×3
    reconstruction_class: int
    exemplars: np.ndarray  # uint8, K×H×W×3, the nearest first
    exemplar_points: np.ndarray  # K×latent
    counter_exemplars: np.ndarray  # uint8, the best class's first, and the best first within it
    counter_points: np.ndarray
    counter_classes: list[int]

    @property
    def keeps_class(self) -> bool:
        """Whether the model gives the reconstruction the class that it gives the image."""
        return self.reconstruction_class == self.predicted

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "keeps_class": self.keeps_class,
            "reconstruction_class": self.classes[self.reconstruction_class],
            "reconstruction_rmse": float(np.sqrt(np.mean((self.image / 255 - self.reconstruction / 255) ** 2))),
            "exemplars": len(self.exemplars),
            "counter_classes": [self.classes[label] for label in self.counter_classes],
        }

    def plot(self, lesion: np.ndarray | None = None) -> "Figure":
        figure = super().plot(lesion)
        figure.axes[-1].set_ylabel("darker  ←  than its exemplars  →  brighter")
        return figure

    def sheet(self) -> "Figure":
        """The image and its reconstruction above the first exemplars and counter-exemplars."""
        from xaigate.plots.autoencoder import picture_rows

        own = [(self.image, self.predicted), (self.reconstruction, self.reconstruction_class)]
        rows = {
            "Image, reconstruction": own,
            "Exemplars": [(picture, self.target) for picture in self.exemplars],
            "Counter-exemplars": list(zip(self.counter_exemplars, self.counter_classes, strict=True)),
        }
        return picture_rows(
            {name: [(picture, self.classes[label]) for picture, label in row[:SHOWN]] for name, row in rows.items()}
        )

    def save(self, path: Path) -> None:
        """Also the sheet, as .png. It is the only one of the three files that holds pixels."""
        super().save(path)
        self.sheet().savefig(Path(path).with_suffix(".png"), pil_kwargs={"compress_level": 1})
