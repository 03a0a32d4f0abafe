"""One model on one set's validation images. The checks share what has been measured, so nothing is computed twice."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from xaigate.data.store import PreparedSet
from xaigate.metrics.deletion import deletion_scores
from xaigate.metrics.localisation import localisation_scores
from xaigate.metrics.score import Score
from xaigate.progress import track
from xaigate.release.gate.policy import Policy
from xaigate.stats.decisions import decide
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.subject import Subject
from xaigate.steps.train import predict_rows

SPLIT = "val"
TOP_SHARE = 0.1  # of a map without segments that counts as its top regions: about five of LIME's fifty segments


class Evidence:
    def __init__(self, subject: Subject, data: PreparedSet, policy: Policy, seed: int) -> None:
        self.subject, self.data, self.policy, self.seed = subject, data, policy, seed
        self.explainer = policy.build_explainer()
        # In the order in which they are drawn, so that any start of the list is a fair sample.
        self.rows = choose_rows(data, SPLIT, len(data), seed)
        self.top_area = round(TOP_SHARE * data.preprocessing.size**2)
        self.attributions: dict[int, np.ndarray] = {}
        self._scores: dict[tuple[int, str], Score] = {}

    @property
    def classes(self) -> tuple[str, ...]:
        return self.subject.classifier.classes

    def labels(self, rows: np.ndarray) -> np.ndarray:
        """Indices into the model's classes, which may be ordered otherwise than the set's."""
        return pd.Index(self.classes).get_indexer(self.data.manifest["label"].iloc[rows])

    def groups(self, rows: np.ndarray) -> np.ndarray:
        return self.data.manifest["group"].to_numpy()[rows]

    def annotated(self, kind: str) -> np.ndarray:
        """The rows that have a lesion mask, or an organ mask."""
        return self.rows[self.data.manifest[f"has_{kind}"].to_numpy()[self.rows]]

    @cached_property
    def region(self) -> Literal["lesion", "organ"]:
        """Where attribution must lie."""
        if self.policy.region != "auto":
            return self.policy.region
        return "lesion" if len(self.annotated("lesion")) else "organ"

    def mask(self, row: int) -> np.ndarray | None:
        return self.data.lesion(row) if self.region == "lesion" else self.data.organ(row)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """For each of `rows`."""
        probabilities = predict_rows(self.subject.classifier, self.data, self.rows)
        for row, label, found in zip(self.rows, self.labels(self.rows), probabilities, strict=True):
            self.note(row, [Score("probability", found[label])])
        return probabilities

    @cached_property
    def predicted(self) -> np.ndarray:
        return decide(self.probabilities, self.subject.classifier.signature.threshold)

    def explain(self, rows: np.ndarray) -> None:
        """Score the map of each row's true class."""
        model = self.subject.classifier
        new = np.array([row for row in rows if row not in self.attributions], dtype=int)
        explanations = self.explainer.explain_all(model, cases_of(self.data, new, self.classes, self.seed))
        for row, explanation in zip(new, track(explanations, "Explaining", len(new)), strict=True):
            self.note(row, deletion_scores(model, explanation, self.seed))
            self.note(row, localisation_scores(explanation, self.mask(row), self.region, self.top_area))
            self.attributions[row] = explanation.attribution.astype(np.float32)

    def note(self, row: int, scores: Sequence[Score]) -> None:
        self._scores |= {(int(row), score.metric): score for score in scores}

    def values(self, metric: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's value and chance level; NaN where it has none."""
        scores = [self._scores.get((row, metric), Score(metric)) for row in rows]
        return np.array([score.value for score in scores]), np.array([score.chance for score in scores])

    def table(self) -> pd.DataFrame:
        """A row for each image and metric."""
        images = self.data.manifest[["id", "group", "label"]].rename(columns={"id": "image"}).to_dict("records")
        return pd.DataFrame(images[row] | asdict(score) for (row, _), score in self._scores.items())
