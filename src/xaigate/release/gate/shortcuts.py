"""Hide what should matter, and see whether the model notices. These probes need no explainer."""

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from xaigate.explainers.base import image_seed
from xaigate.metrics.score import Score
from xaigate.progress import track
from xaigate.release.gate.deciding import against, mean_over_patients, measured, without_masks, worst_of
from xaigate.release.gate.evidence import Evidence
from xaigate.release.gate.policy import Policy
from xaigate.release.gate.verdict import Check, Status
from xaigate.stats.classification import classification_estimates
from xaigate.stats.intervals import Estimate

CHANCE_AUC = 0.5
CONTROL_PLACES = 3
INPAINT_RADIUS = 3


def organ_hidden(evidence: Evidence) -> Check:
    """Judged by the class that is best recognised without the organ: a mean would dilute one class's marker."""
    data, policy, rows = evidence.data, evidence.policy, evidence.annotated("organ")
    if not len(rows):
        return without_masks("organ_hidden", "an organ")
    labels, groups = evidence.labels(rows), evidence.groups(rows)
    hidden = np.empty((len(rows), len(evidence.classes)))
    for index, row in enumerate(track(rows, "Hiding the organ", len(rows))):
        image, masks = data.image(row), [mask for mask in (data.organ(row), data.lesion(row)) if mask is not None]
        area = dilated(np.any(masks, axis=0), policy.dilation)
        # A fill taken from the organ would carry its brightness.
        image[area] = 0 if area.all() else image[~area].mean(axis=0)
        hidden[index] = evidence.subject.classifier.predict(image[None])[0]
        evidence.note(row, [Score("probability_organ_hidden", hidden[index, labels[index]])])
    if not np.isfinite(hidden).all():
        return Check("organ_hidden", "inconclusive", detail="The model gives NaN once the organ is hidden.")
    whole = evidence.probabilities[np.isin(evidence.rows, rows)]
    before, after = (classification_estimates(labels, found, evidence.classes, groups) for found in (whole, hidden))
    by_class = (_auc_falls(name, before[f"auc/{name}"].mean, after[f"auc/{name}"], policy) for name in evidence.classes)
    return worst_of(by_class, key=float)


def _auc_falls(name: str, intact: float, hidden: Estimate, policy: Policy) -> Check:
    limit = policy.hidden_auc_limit
    if np.isnan(hidden.mean):
        detail = f"The AUC for {name} needs organ masks on images of that class and of another."
        return Check("organ_hidden", "inconclusive", limit=limit, detail=detail)
    detail = f"AUC for {name} with the organ hidden; it is {intact:.2f} with the organ, and chance is {CHANCE_AUC}."
    if policy.hidden_auc_strict:
        return against("organ_hidden", hidden, limit, detail, below=True)
    # The limit parts two explanations, no signal left and all of it left, and the interval must rule out the other.
    status: Status
    if hidden.mean < limit:
        ruled_out = max(intact, limit)
        status = "pass" if hidden.high < ruled_out else "inconclusive"
    else:
        ruled_out = CHANCE_AUC
        status = "fail" if hidden.low > ruled_out else "inconclusive"
    return measured("organ_hidden", status, hidden, limit, detail, clear_of=ruled_out)


def lesion_hidden(evidence: Evidence) -> Check:
    rows = evidence.annotated("lesion")
    if not len(rows):
        return without_masks("lesion_hidden", "a lesion")
    labels = evidence.labels(rows)
    for row, label in zip(track(rows, "Hiding the lesion", len(rows)), labels, strict=True):
        evidence.note(row, [_lesion_effect(evidence, row, label)])
    by_lesion, elsewhere = evidence.values("lesion_effect", rows)
    estimate = mean_over_patients(by_lesion - elsewhere, evidence.groups(rows), labels)
    detail = "Probability of the true class lost by hiding the lesion, minus that lost by hiding as much elsewhere."
    return against("lesion_hidden", estimate, evidence.policy.lesion_effect_floor, detail)


def _lesion_effect(evidence: Evidence, row: int, label: int) -> Score:
    data = evidence.data
    image, lesion = data.image(row), data.lesion(row)
    assert lesion is not None
    lesion = dilated(lesion, evidence.policy.dilation)
    if lesion.mean() > 0.5:
        return Score("lesion_effect", reason="the lesion leaves no equal area elsewhere")
    rng = np.random.default_rng(image_seed(evidence.seed, data.manifest["id"][row]))
    areas = [lesion, *(equal_area_elsewhere(lesion, data.organ(row), rng) for _ in range(CONTROL_PLACES))]
    # Painted over from its surroundings, a lesion looks like healthy tissue; a flat patch would look like a lesion.
    painted = [cv2.inpaint(image, area.astype(np.uint8), INPAINT_RADIUS, cv2.INPAINT_TELEA) for area in areas]
    whole, without, *controls = evidence.subject.classifier.predict(np.stack([image, *painted]))[:, label]
    return Score("lesion_effect", whole - without, whole - float(np.mean(controls)))


def dilated(mask: np.ndarray, share: float) -> np.ndarray:
    return distance_transform_edt(~mask) <= share * len(mask)


def equal_area_elsewhere(lesion: np.ndarray, organ: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """As many pixels as `lesion` and none of its own, around a random point; inside the organ as far as it has room."""
    tissue = ~lesion if organ is None or not (organ & ~lesion).any() else organ & ~lesion
    centre = rng.choice(np.argwhere(tissue))
    distance = np.hypot(*(np.indices(lesion.shape) - centre[:, None, None]))
    nearest = np.lexsort((distance.ravel(), ~tissue.ravel(), lesion.ravel()))[: lesion.sum()]
    area = np.zeros(lesion.size, dtype=bool)
    area[nearest] = True
    return area.reshape(lesion.shape)
