"""What a finished study hands to its report, and what it gets back.

An arm is one model with one augmentation. A replicate is a (seed, fold), the fold being 0 when there are none. With
folds, each image is tested in exactly one, and all arms share the images of a fold. Pictures are uint8 H×W×3.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaigate.metrics.base import Scale

Captioned = list[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class GalleryCase:
    image_id: str
    label: str
    note: str  # why it is shown, such as "worst overlap"
    image: np.ndarray  # with the lesion outlined
    overlays: dict[tuple[str, str], np.ndarray]  # by (arm, explainer)


@dataclass(frozen=True)
class LimePanel:
    arm: str
    image_id: str
    label: str
    segments: np.ndarray
    heat_map: np.ndarray
    top_regions: np.ndarray
    marks: np.ndarray | None = None  # the annotated lesion


@dataclass(frozen=True)
class RuleCase:
    arm: str
    explainer: str
    image_id: str
    summary: dict[str, Any]  # of a RuleExplanation
    shown: bool  # on the page; all are counted
    sheet: np.ndarray | None = None  # of exemplars


@dataclass(frozen=True)
class AutoencoderResults:
    fold: int
    metrics: dict[str, Any]  # held-out scores
    pairs: pd.DataFrame  # a LatentMap's
    latent: dict[str, np.ndarray]  # its figures
    pictures: dict[str, np.ndarray]  # reconstructions and samples; each name ends in its stage's side


@dataclass(frozen=True)
class StudyResults:
    name: str
    data_name: str
    data_digest: str
    classes: tuple[str, ...]
    arms: tuple[str, ...]  # the first is the baseline
    predictions: pd.DataFrame  # arm, seed, fold, split, image, group, label, predicted, p0 … pK−1, subgroup_*
    curves: pd.DataFrame  # arm, seed, fold, epoch, train_loss, val_loss, val_accuracy, val_balanced_accuracy, …
    scores: pd.DataFrame  # arm, seed, fold, explainer, image, group, label, metric, value, chance, reason, curve, …
    sanity: pd.DataFrame  # arm, seed, fold, explainer, status
    scales: dict[str, Scale] = field(default_factory=dict)  # by score; those of xaigate's own metrics are known
    refined: dict[str, str] = field(default_factory=dict)  # refined explainers, to the study's plain one behind each
    mean_maps: dict[tuple[str, str], Captioned] = field(default_factory=dict)  # by (arm, explainer); one for each class
    refinements: list[tuple[str, Captioned]] = field(default_factory=list)  # one image, plain and refined
    gallery: list[GalleryCase] = field(default_factory=list)
    strips: dict[tuple[str, str], Captioned] = field(default_factory=dict)  # "trained" first
    lime_panels: list[LimePanel] = field(default_factory=list)
    augmented: dict[str, list[np.ndarray]] = field(default_factory=dict)  # "original" first
    rule_cases: list[RuleCase] = field(default_factory=list)
    autoencoders: list[AutoencoderResults] = field(default_factory=list)
    kept: pd.DataFrame = field(default_factory=pd.DataFrame)  # arm, seed, explainer, image, group, label, kept
    candidate: str = ""  # a sentence that names the best cell and the rule that chose it
    failures: dict[str, str] = field(default_factory=dict)  # messages by cell
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def by_brightness(self) -> set[str]:
        """Explainers whose maps are positive where the image is brighter than its exemplars, whatever that means."""
        return {case.explainer for case in self.rule_cases if "exemplars" in case.summary}


@dataclass(frozen=True)
class Findings:
    answer: list[str]  # in plain words
    summary: pd.DataFrame  # arm, explainer ("" for classification scores), metric, mean, low, high, chance, n
