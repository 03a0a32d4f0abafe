"""The latent space around one image, as the classifier sees it through the decoder."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Self

import numpy as np

from xaigate.explainers.abele.rules import Rule
from xaigate.scoring.classifier import Classifier
from xaigate.stats.decisions import decide

if TYPE_CHECKING:
    from xaigate.models.autoencoder import Autoencoder

SETTLING_STEPS = 6
JUST_PAST = 0.01
FAINTEST = 0.1  # of a visible feature's influence, as a share of the root mean square of all
PIXELS_PER_CALL = 500 * 224**2


@dataclass(frozen=True)
class Seen:
    """Latent points, their pictures, and what the model makes of those."""

    points: np.ndarray
    pictures: np.ndarray
    probabilities: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, part.name)[rows] for part in fields(self)))

    def __add__(self, other: Self) -> Self:
        parts = ([getattr(seen, part.name) for seen in (self, other)] for part in fields(self))
        return type(self)(*map(np.concatenate, parts))


@dataclass(frozen=True)
class LatentSpace:
    autoencoder: "Autoencoder"
    model: Classifier
    origin: np.ndarray
    rng: np.random.Generator
    detail: np.ndarray | None = None  # int16 H×W×3, added to every decoded picture

    @property
    def visible(self) -> int:
        """How many features show in the picture; they come first. A condition on another could only fit noise."""
        squares = self.autoencoder.influence**2
        return int(np.sum(squares >= FAINTEST**2 * squares.mean()))

    def prior(self, count: int) -> np.ndarray:
        return self.rng.standard_normal((count, len(self.origin)), dtype=np.float32)

    def near(self, points: np.ndarray, radius: float) -> np.ndarray:
        """A draw for each point whose picture differs by an RMSE of about `radius`.

        Features that hardly show are redrawn and those that shape the picture barely move. A draw of the prior stays
        one, so any other point comes closer to being one.
        """
        step = radius / len(self.origin) ** 0.5
        redrawn = step / np.hypot(step, self.autoencoder.influence)
        return (np.sqrt(1 - redrawn**2) * points + redrawn * self.prior(len(points))).astype(np.float32)

    def settle(self, points: np.ndarray, rule: Rule | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The points, moved to valid ones nearby where they are not, and which are valid now and satisfy `rule`."""
        settled, valid = points.copy(), np.zeros(len(points), dtype=bool)
        for step in range(1 + SETTLING_STEPS):
            tried = self.autoencoder.towards_valid(settled[~valid]) if step else points
            settled[~valid] = tried = rule.entered(tried, JUST_PAST) if rule else tried
            valid[~valid] = self.autoencoder.valid(tried) & (rule.holds(tried) if rule else True)
        return settled, valid

    def distance(self, points: np.ndarray) -> np.ndarray:
        """The normalised squared Euclidean distance from the origin: ½ for unrelated points."""
        return (points - self.origin).var(axis=1) / (2 * (points.var(axis=1) + self.origin.var()) + 1e-12)

    def visible_distance(self, points: np.ndarray) -> np.ndarray:
        """About the RMSE between each point's picture and the origin's, without decoding."""
        return np.linalg.norm((points - self.origin) * self.autoencoder.influence, axis=1)

    def look(self, points: np.ndarray) -> Seen:
        pictures = self.autoencoder.decode(points, self.model.size)
        if self.detail is not None:
            pictures = (pictures + self.detail).clip(0, 255).astype(np.uint8)
        probabilities = self.model.predict(pictures)
        return Seen(points, pictures, probabilities, decide(probabilities, self.model.signature.threshold))

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        batch = max(1, PIXELS_PER_CALL // self.model.size**2)
        return np.concatenate([self.look(points[i : i + batch]).probabilities for i in range(0, len(points), batch)])
