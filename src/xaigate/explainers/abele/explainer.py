"""ABELE (Guidotti, Monreale, Matwin and Pedreschi 2019; Metta et al. 2024)."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from xaigate.errors import require
from xaigate.explainers.abele import exemplars as search
from xaigate.explainers.abele.explanation import AbeleExplanation
from xaigate.explainers.abele.neighbourhood import Neighbourhood
from xaigate.explainers.abele.rules import MOST_COUNTER_RULES, LocalTree, class_counts
from xaigate.explainers.abele.space import LatentSpace
from xaigate.explainers.base import Explainer
from xaigate.scoring.classifier import Classifier
from xaigate.stats.decisions import decide

if TYPE_CHECKING:
    from xaigate.models.autoencoder import Autoencoder

FEWEST_SAMPLES, MOST_SAMPLES, MOST_PICTURES = 20, 100_000, 256


@dataclass(frozen=True)
class Abele(Explainer):
    weighs_evidence: ClassVar[bool] = False

    autoencoder: str | None = None  # a stored autoencoder's folder
    samples: int = 1000  # neighbours
    exemplars: int = 16
    counter_exemplars: int = 4  # of the best other class; each further class that was reached adds one
    radius: float = 0.03  # about the RMSE, on pixels in 0..1, between an exemplar and the reconstruction
    detail: bool = False  # add what the autoencoder loses of the image to every picture, so that they are sharp

    def __post_init__(self) -> None:
        require(
            FEWEST_SAMPLES <= self.samples <= MOST_SAMPLES,
            f"explainer.samples must be from {FEWEST_SAMPLES} to {MOST_SAMPLES:,}, not {self.samples}.",
        )
        for name, count in (("exemplars", self.exemplars), ("counter_exemplars", self.counter_exemplars)):
            require(1 <= count <= MOST_PICTURES, f"explainer.{name} must be from 1 to {MOST_PICTURES}, not {count}.")
        require(0.001 <= self.radius <= 1, f"explainer.radius must be from 0.001 to 1, not {self.radius}.")

    @property
    def calls(self) -> int:
        counter_search = MOST_COUNTER_RULES * len(search.MARGINS) + search.WAYS * len(search.STOPS)
        return self.samples + self.exemplars + counter_search + self.counter_exemplars

    def limited_to(self, calls: int) -> Self:
        excess = max(0, self.calls - calls)
        return replace(self, samples=max(FEWEST_SAMPLES, self.samples - excess))

    def check(self, model: Classifier) -> None:
        self._autoencoder(model)

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> AbeleExplanation:
        autoencoder, rng, threshold = self._autoencoder(model), np.random.default_rng(seed), model.signature.threshold
        space = LatentSpace(autoencoder, model, autoencoder.encode(image[None])[0], rng)
        if self.detail:
            space = replace(
                space, detail=image.astype(np.int16) - autoencoder.decode(space.origin[None], model.size)[0]
            )
        own, rebuilt = model.predict(image[None])[0], space.look(space.origin[None])
        require(np.isfinite(own + rebuilt.probabilities).all(), "The model gives NaN for this image.")
        predicted = int(decide(own, threshold))
        wanted = own if target == own.argmax() else np.eye(len(own))[target]
        around = Neighbourhood(space, rebuilt.probabilities[0], wanted, self.samples, rng)
        points, labels = around.points, decide(around.probabilities, threshold)

        # The anchor is the image's own point if that gets the target class, and otherwise the nearest that does.
        alike = np.flatnonzero(labels == target)
        alike = alike[np.argsort(space.visible_distance(points[alike]), kind="stable")]
        anchor = alike[0] if len(alike) else 0
        tree = LocalTree(points[:, : space.visible], labels, space.distance(points), anchor, model.classes, rng)
        centres = points[alike][tree.rule.holds(points[alike])]
        exemplars = search.gather(space, centres, tree.rule, self.exemplars if len(alike) else 0, self.radius)
        proposed = tree.counter_rules()
        counter_rules, stepped = search.follow(space, points[anchor], proposed)
        candidates = stepped + search.approach(space, points[1:][labels[1:] != target], target)
        counter = search.ranked(space, candidates[candidates.labels != target], self.counter_exemplars, self.radius)

        saliency = np.zeros(image.shape[:2], np.float32)
        if len(exemplars):
            decoded = exemplars.pictures.astype(np.float32) - (0 if space.detail is None else space.detail)
            saliency += np.median((image - decoded).mean(axis=-1), axis=0) / 255
        found = AbeleExplanation(
            image,
            target,
            saliency,
            **tree.fidelities,
            classes=tuple(model.classes),
            predicted=predicted,
            rule=tree.rule,
            counter_rules=counter_rules,
            neighbourhood=class_counts(labels[1:], model.classes),
            notes=[],
            reconstruction=rebuilt.pictures[0],
            reconstruction_class=int(rebuilt.labels[0]),
            exemplars=exemplars.pictures,
            exemplar_points=exemplars.points,
            counter_exemplars=counter.pictures,
            counter_points=counter.points,
            counter_classes=counter.labels.tolist(),
        )
        return replace(found, notes=_notes(found))

    def _autoencoder(self, model: Classifier) -> "Autoencoder":
        from xaigate.models.autoencoder import read_description

        require(
            self.autoencoder,
            "ABELE needs an autoencoder. Train one with `xaigate autoencoder` on the model's data, or name a stored "
            "one's folder in explainer.autoencoder.",
        )
        folder = Path(str(self.autoencoder)).resolve()
        return _loaded(folder, read_description(folder)["digest"], model.device)


@lru_cache(maxsize=2)
def _loaded(folder: Path, digest: str, device: str) -> "Autoencoder":
    from xaigate.models.autoencoder import Autoencoder

    return Autoencoder.load(folder, device=device)


def _notes(found: AbeleExplanation) -> list[str]:
    target, predicted, rebuilt = (
        found.classes[label] for label in (found.target, found.predicted, found.reconstruction_class)
    )
    neighbours, notes = sum(found.neighbourhood.values()), []
    if found.target != found.predicted:
        notes.append(
            f"The model calls this image {predicted}, not {target}. So this does not explain its decision: the "
            f"exemplars are the nearest pictures that it would call {target}, and the map is how the image differs."
        )
    if not found.keeps_class:
        notes.append(
            f"The autoencoder cannot reconstruct this image's class: the model calls the image {predicted} and its "
            f"reconstruction {rebuilt}. What decides the class is lost in the latent space, so trust this less."
        )
    if not len(found.exemplars):
        notes.append(f"No exemplar of {target} was found among {neighbours:,} valid neighbours, so the map is blank.")
    if not len(found.counter_exemplars):
        notes.append(f"No counter-exemplar was found among {neighbours:,} valid neighbours.")
    elif not found.counter_rules:
        notes.append(
            "The model confirms no counter-rule: the counter-exemplars lie towards neighbours of other classes."
        )
    if (found.fidelity_heldout or 0) <= (found.fidelity_heldout_chance or 0) < 1:
        notes.append("On held-out neighbours the tree is no better than naming the commonest class: ignore its rule.")
    return notes
