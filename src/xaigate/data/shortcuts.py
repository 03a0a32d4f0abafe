"""How well the class can be told without looking at the picture."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

TRAITS = {
    "file format": ["format"],
    "colour mode": ["mode"],
    "image size": ["width", "height", "aspect"],
    "format, mode and size": ["format", "mode", "width", "height", "aspect"],
}
FOLDS = 5
TELLING_MARGIN = 0.1


@dataclass(frozen=True)
class Shortcut:
    """A balanced accuracy with its 95% interval."""

    trait: str
    accuracy: float
    low: float
    high: float
    chance: float

    @property
    def telling(self) -> bool:
        return self.low > self.chance + TELLING_MARGIN


def measure_shortcuts(images: pd.DataFrame) -> list[Shortcut]:
    """A small decision tree on each trait, cross-validated over groups."""
    labels, groups = pd.factorize(images["label"])[0], images["group"].to_numpy()
    if groups.max() == 0:
        return []
    table = images[["format", "mode", "width", "height"]].assign(aspect=images["width"] / images["height"])
    shortcuts = []
    for trait, columns in TRAITS.items():
        features = pd.get_dummies(table[columns]).to_numpy(np.float32)
        right = np.zeros(len(images), bool)
        for fold in np.unique(groups % FOLDS):
            held_out = groups % FOLDS == fold
            tree = DecisionTreeClassifier(max_depth=6, min_samples_leaf=5, class_weight="balanced", random_state=0)
            tree.fit(features[~held_out], labels[~held_out])
            # Rounded, so that an even leaf names the same class in every fold.
            right[held_out] = (
                tree.classes_[tree.predict_proba(features[held_out]).round(6).argmax(1)] == labels[held_out]
            )
        shortcuts.append(_scored(trait, right, labels, groups))
    return shortcuts


def _scored(trait: str, right: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Shortcut:
    """The interval treats groups, not images, as independent."""
    sizes = np.bincount(labels)
    recalls = np.bincount(labels, right) / sizes
    influence = np.bincount(groups, (right - recalls[labels]) / (sizes[labels] * len(sizes)))
    accuracy, margin = float(recalls.mean()), 1.96 * float(np.linalg.norm(influence))
    return Shortcut(trait, accuracy, max(0.0, accuracy - margin), min(1.0, accuracy + margin), 1 / len(sizes))
