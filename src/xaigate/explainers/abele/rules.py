"""A decision tree over a neighbourhood, read as a rule and counter-rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

DEPTH, SMALLEST_LEAF = 8, 0.005  # the leaf as a share of the neighbours
LEAST_GAIN = 0.005  # in Gini impurity; smaller splits fit noise, and lower the fidelity on held-out neighbours
ANCHOR_WEIGHTS = (0, 0.02, 0.1, 2)  # as shares of all the weight; the last outvotes any leaf
KERNEL_WIDTH = 0.75
HELD_OUT = 0.2
MOST_COUNTER_RULES = 6


@dataclass(frozen=True)
class Condition:
    feature: int
    above: bool
    threshold: float

    def holds(self, points: np.ndarray) -> np.ndarray:
        return (points[..., self.feature].astype(np.float64) > self.threshold) == self.above


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    outcome: int
    outcome_name: str
    over_segments: bool = False

    def holds(self, points: np.ndarray) -> np.ndarray:
        """For each of N×D points."""
        return np.all([np.ones(len(points), bool), *(part.holds(points) for part in self.conditions)], axis=0)

    def broken_by(self, point: np.ndarray) -> list[Condition]:
        return [part for part in self.conditions if not part.holds(point)]

    def entered(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Each point, with the features that break the rule set `margin` past their thresholds, as room allows."""
        low, high = np.full((2, points.shape[1]), [[-np.inf], [np.inf]])
        for part in self.conditions:
            (low if part.above else high)[part.feature] = part.threshold
        step = np.minimum(margin, (high - low) / 2)
        return np.where(points <= low, low + step, np.where(points > high, high - step, points)).astype(points.dtype)

    def __str__(self) -> str:
        def words(part: Condition) -> str:
            if self.over_segments:
                return f"segment {part.feature} {'shown' if part.above else 'hidden'}"
            return f"z{part.feature} {'>' if part.above else '≤'} {part.threshold:.2f}"

        return f"{' and '.join(map(words, self.conditions)) or 'always'} → {self.outcome_name}"


class LocalTree:
    """Fitted to the model's classes of `points`, nearer ones weighing more. The rule is that of `points[anchor]`."""

    def __init__(
        self,
        points: np.ndarray,
        labels: np.ndarray,
        distances: np.ndarray,
        anchor: int,
        classes: Sequence[str],
        rng: np.random.Generator,
    ) -> None:
        self._classes, self._anchor, self._over_segments = classes, points[anchor], points.dtype == bool
        points, weights = points.astype(np.float32), np.exp(-((distances / KERNEL_WIDTH) ** 2))
        tree = DecisionTreeClassifier(
            max_depth=DEPTH,
            min_samples_leaf=SMALLEST_LEAF,
            min_impurity_decrease=LEAST_GAIN,
            random_state=int(rng.integers(2**31)),
        )
        # A rule that concluded another class would explain nothing, so the anchor gains weight until its leaf agrees.
        for weight in np.maximum(weights[anchor], np.array(ANCHOR_WEIGHTS) * weights.sum()):
            weights[anchor] = weight
            fitted = tree.fit(points, labels, weights).predict(points)
            if fitted[anchor] == labels[anchor]:
                break
        self._tree = tree
        held = rng.permutation(len(points)) < max(1, HELD_OUT * len(points))
        held[anchor] = False
        trial = clone(tree).fit(points[~held], labels[~held], weights[~held]).predict(points)
        commonest = np.bincount(labels[~held]).argmax()
        # Shares of neighbours on which the tree agrees with the model. Chance always names the commonest class.
        self.fidelities: dict[str, Any] = {
            "fidelity": float(np.mean(fitted == labels)),
            "fidelity_chance": float(np.bincount(labels).max() / len(labels)),
            "fidelity_heldout": float(np.mean((trial == labels)[held])) if held.any() else None,
            "fidelity_heldout_chance": float(np.mean(labels[held] == commonest)) if held.any() else None,
        }
        self._leaves = [rule for _, rule in sorted(self._paths(0, {}), key=lambda leaf: -leaf[0])]
        self.rule = next(rule for rule in self._leaves if not rule.broken_by(self._anchor))

    def counter_rules(self) -> list[Rule]:
        """Paths to other classes: first those with the fewest conditions that the anchor breaks, then the heaviest."""
        others = [rule for rule in self._leaves if rule.outcome != self.rule.outcome]
        return sorted(others, key=lambda rule: len(rule.broken_by(self._anchor)))[:MOST_COUNTER_RULES]

    def contributions(self, target: int) -> np.ndarray:
        """For each feature, how far the rule's conditions on it move the target's share of the neighbours."""
        nodes, gains = self._tree.tree_, np.zeros(len(self._anchor))
        path = self._tree.decision_path(self._anchor[None].astype(np.float32)).indices
        shares = nodes.value[path, 0] @ (self._tree.classes_ == target)
        np.add.at(gains, nodes.feature[path[:-1]], np.diff(shares))
        return gains

    def _paths(self, node: int, thresholds: dict[tuple[int, bool], float]) -> Iterator[tuple[float, Rule]]:
        nodes = self._tree.tree_
        if nodes.children_left[node] < 0:
            outcome = int(self._tree.classes_[nodes.value[node, 0].argmax()])
            conditions = tuple(Condition(*side, threshold) for side, threshold in thresholds.items())
            rule = Rule(conditions, outcome, self._classes[outcome], self._over_segments)
            yield nodes.weighted_n_node_samples[node], rule
            return
        feature, threshold = int(nodes.feature[node]), float(nodes.threshold[node])
        for above, child in ((False, nodes.children_left[node]), (True, nodes.children_right[node])):
            # A later condition on the same side of a feature is the tighter one.
            yield from self._paths(child, thresholds | {(feature, above): threshold})


def class_counts(labels: np.ndarray, classes: Sequence[str]) -> dict[str, int]:
    """The commonest first."""
    counts = np.bincount(labels)
    return {classes[label]: int(counts[label]) for label in np.argsort(-counts, kind="stable") if counts[label]}
