"""LORE (Guidotti et al. 2018) over an image's segments: a rule says which must be shown for the class to hold."""

from dataclasses import dataclass

import numpy as np

from xaigate.errors import require
from xaigate.explainers.abele.explanation import RuleExplanation
from xaigate.explainers.abele.neighbourhood import Neighbourhood
from xaigate.explainers.abele.rules import LocalTree, class_counts
from xaigate.explainers.segmented import Sampled
from xaigate.scoring.classifier import Classifier
from xaigate.stats.decisions import decide


@dataclass(frozen=True)
class _ShownSegments:
    """A point says which segments are shown."""

    model: Classifier
    image: np.ndarray
    hidden: np.ndarray
    segments: np.ndarray
    origin: np.ndarray
    rng: np.random.Generator

    def prior(self, count: int) -> np.ndarray:
        return self.rng.random((count, len(self.origin))) < 0.5

    def settle(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return points, np.ones(len(points), dtype=bool)

    def distance(self, points: np.ndarray) -> np.ndarray:
        return 1 - points.mean(axis=1)

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return self.model.score(self.image, self.hidden, self.segments, points)


@dataclass(frozen=True)
class Lore(Sampled):
    """A segment's weight is how far its condition in the rule moves the target's share of the neighbours."""

    @property
    def adaptive(self) -> bool:
        return True

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> RuleExplanation:
        segments, rng, threshold = self.segment(image), np.random.default_rng(seed), model.signature.threshold
        whole = np.ones(segments.max() + 1, dtype=bool)
        space = _ShownSegments(model, image, self.hidden(image, segments), segments, whole, rng)
        own = model.predict(image[None])[0]
        require(np.isfinite(own).all(), "The model gives NaN for this image.")
        around = Neighbourhood(space, own, own, self.samples, rng)
        labels, predicted = decide(around.probabilities, threshold), int(decide(own, threshold))
        tree = LocalTree(around.points, labels, space.distance(around.points), 0, model.classes, rng)
        counter_rules = tree.counter_rules()
        if counter_rules:
            stepped = np.concatenate([rule.entered(whole[None].astype(float), 0.5) for rule in counter_rules]) > 0.5
            outcomes = decide(space.probabilities(stepped), threshold)
            counter_rules = [rule for rule, found in zip(counter_rules, outcomes, strict=True) if found == rule.outcome]
        weights, name, notes = tree.contributions(target), model.classes[target], []
        if target != predicted:
            notes.append(
                f"The model calls this image {model.classes[predicted]}, not {name}. The rule explains that decision, "
                f"and the map shows what its conditions do to {name}."
            )
        if not weights.any():
            notes.append(f"No segment in the rule changes how often neighbours are {name}, so the map is blank.")
        return RuleExplanation(
            image,
            target,
            weights[segments],
            segments,
            weights,
            **tree.fidelities,
            classes=tuple(model.classes),
            predicted=predicted,
            rule=tree.rule,
            counter_rules=counter_rules,
            neighbourhood=class_counts(labels[1:], model.classes),
            notes=notes,
        )
