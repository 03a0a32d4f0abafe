"""A map of the latent space by multidimensional scaling, and how well pairs of classes separate on it."""

import json
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, require
from xaigate.progress import track
from xaigate.stats.intervals import estimate_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from xaigate.models.autoencoder import Autoencoder

FORMAT_VERSION = 1
DESCRIPTION, POINTS, PAIRS = "latent.json", "points.parquet", "pairs.parquet"
FLAT, SOLID = ["x", "y"], ["x3", "y3", "z3"]
PAIR_COLUMNS = ["first", "second", "balanced_accuracy", "low", "high", "chance", "accuracy", "accuracy_chance", "n"]
MOST_POINTS, MOST_CLASSES, TREES = 2000, 10, 500


@dataclass(frozen=True)
class LatentMap:
    points: pd.DataFrame  # image, label, split, and FLAT and SOLID
    pairs: pd.DataFrame  # PAIR_COLUMNS; low, high and chance belong to the balanced accuracy
    stress: tuple[float, float]  # Kruskal's, in two and three dimensions; 0 keeps every distance

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.points.to_parquet(folder / POINTS)
        self.pairs.to_parquet(folder / PAIRS)
        (folder / DESCRIPTION).write_text(json.dumps({"format_version": FORMAT_VERSION, "stress": self.stress}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / DESCRIPTION).read_bytes())
            require(stored["format_version"] <= FORMAT_VERSION, "its format is newer than this xaigate reads.")
            return cls(pd.read_parquet(folder / POINTS), pd.read_parquet(folder / PAIRS), tuple(stored["stress"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BadInput(f"{folder} holds no readable latent map: {error}") from error

    def figures(self) -> dict[str, "Figure"]:
        from xaigate.plots.autoencoder import latent_scatter

        return {
            f"latent_{len(columns)}d": latent_scatter(
                self.points, columns, f"Latent space by MDS (stress {stress:.2f})"
            )
            for columns, stress in zip((FLAT, SOLID), self.stress, strict=True)
        }


def latent_map(autoencoder: "Autoencoder", data: PreparedSet, seed: int = 0) -> LatentMap:
    """Of at most MOST_POINTS images. The scaling sees every split and no label."""
    from xaigate.training.autoencoder_scores import batches, some_rows

    rows = np.sort(some_rows(data, np.arange(len(data)), MOST_POINTS, seed))
    latent = np.concatenate([autoencoder.encode(images) for images in batches(data, rows)])
    points = data.manifest.iloc[rows][["id", "label", "split"]].rename(columns={"id": "image"}).reset_index(drop=True)
    (points[FLAT], flat), (points[SOLID], solid) = (scaled(latent * autoencoder.influence, count) for count in (2, 3))
    return LatentMap(points, pair_scores(points, data.manifest["group"].to_numpy()[rows], seed), (flat, solid))


def scaled(latent: np.ndarray, dimensions: int) -> tuple[np.ndarray, float]:
    """Metric MDS by SMACOF, started from the principal components; and its stress."""
    from sklearn.manifold import smacof
    from sklearn.metrics import euclidean_distances

    centred = latent.astype(np.float64) - latent.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2][:dimensions]
    start = np.pad(centred @ axes.T, ((0, 0), (0, dimensions - len(axes))))
    places, stress = smacof(euclidean_distances(centred), init=start, n_init=1, eps=1e-5, normalized_stress=True)
    return places, float(stress)


def pair_scores(points: pd.DataFrame, groups: np.ndarray, seed: int = 0) -> pd.DataFrame:
    """For each pair of the commonest classes, a forest on x and y, fitted on the train split and scored on the rest."""
    from sklearn.ensemble import RandomForestClassifier

    places, labels, train = points[FLAT].to_numpy(), points["label"].to_numpy(str), points["split"].eq("train").values
    usable = set(labels[train]) & set(labels[~train])
    commonest = [name for name in points["label"].value_counts().index if name in usable][:MOST_CLASSES]
    pairs, scores = list(combinations(sorted(commonest), 2)), list[list[Any]]()
    for pair in track(pairs, "Separating classes", len(pairs)):
        fitted, held = (np.isin(labels, pair) & side for side in (train, ~train))
        forest = RandomForestClassifier(TREES, random_state=seed).fit(places[fitted], labels[fitted])
        right, first = forest.predict(places[held]) == labels[held], labels[held] == pair[0]
        balanced = estimate_mean(right, groups[held], strata=first.astype(int))
        majority = max(first.mean(), 1 - first.mean())
        scores.append([*pair, balanced.mean, balanced.low, balanced.high, 0.5, right.mean(), majority, len(right)])
    return pd.DataFrame(scores, columns=PAIR_COLUMNS)
