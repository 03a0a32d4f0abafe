"""Is the model right often enough, and no worse than the champion? These checks use every validation image."""

import numpy as np
import pandas as pd
from PIL import Image

from xaigate.data.geometry import fit
from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, unknown
from xaigate.release.gate.deciding import FEWEST_PATIENTS, against, measured
from xaigate.release.gate.evidence import Evidence
from xaigate.release.gate.integrity import seen_in_training, training_set
from xaigate.release.gate.verdict import Check
from xaigate.stats.comparison import paired_difference
from xaigate.stats.decisions import decide
from xaigate.stats.intervals import Estimate, estimate_mean
from xaigate.steps.subject import Subject
from xaigate.steps.train import predict_rows

HINT = "To promote without the comparison, name champion in gate.waive."


def accuracy(evidence: Evidence) -> Check:
    rows = evidence.rows
    estimate = estimate_mean(_correct(evidence), evidence.groups(rows), evidence.labels(rows))
    return against("accuracy", estimate, evidence.policy.accuracy_floor, "Balanced accuracy.")


def sensitivity(evidence: Evidence) -> list[Check]:
    policy, rows = evidence.policy, evidence.rows
    for name in policy.class_floors.keys() - set(evidence.classes):
        raise unknown("class in gate.class_floors:", name, evidence.classes)
    checks = []
    for index, name in enumerate(evidence.classes):
        found = np.where(evidence.labels(rows) == index, _correct(evidence), np.nan)
        estimate = estimate_mean(found, evidence.groups(rows))
        floor = policy.class_floors.get(name, policy.sensitivity_floor)
        checks.append(against(f"sensitivity/{name}", estimate, floor, "Share of this class that is recognised."))
    return checks


def against_champion(evidence: Evidence, champion: Subject | None) -> Check:
    if champion is None:
        return Check("champion", "pass", detail="There is no champion to compare with.")
    if champion.digest == evidence.subject.digest:
        return Check("champion", "pass", detail="The champion has the same bytes.")
    try:
        classes = champion.classifier.classes
    except BadInput as fault:
        return not_compared(f"The champion cannot be opened: {fault}")
    if set(classes) != set(evidence.classes):
        return not_compared(f"The champion has the classes {list(classes)}, and this model {list(evidence.classes)}.")

    rows, detail = evidence.rows, "Balanced accuracy minus the champion's."
    seen = seen_in_training(champion, evidence.data, rows)
    if seen is None:
        seen = np.zeros(len(rows), dtype=bool)
        detail += " The champion's training set is not at hand; if it held these images, the champion is flattered."
    elif seen.any():
        trained_on = f"The champion was trained on the patients of {seen.sum()} of the {len(rows)} validation images"
        left = pd.Series(evidence.groups(rows)).mask(seen).groupby(evidence.labels(rows)).nunique()
        if left.min() < FEWEST_PATIENTS:
            return not_compared(f"{trained_on}, and too few are left for a fair comparison.")
        detail += f" {trained_on}, which are left out."

    probabilities, remark = _champions_probabilities(champion, evidence.data, rows)
    if probabilities is None:
        return not_compared(remark)
    called = np.array(classes)[decide(probabilities, champion.classifier.signature.threshold)]
    right = called == evidence.data.manifest["label"].to_numpy()[rows]
    theirs = np.where(seen | ~np.isfinite(probabilities).all(axis=1), np.nan, right)
    difference = paired_difference(_correct(evidence), theirs, evidence.groups(rows), evidence.labels(rows))
    return _no_worse(difference.estimate, evidence, f"{detail} {remark}".strip())


def not_compared(reason: str) -> Check:
    return Check("champion", "inconclusive", detail=f"{reason} {HINT}")


def _no_worse(difference: Estimate, evidence: Evidence, detail: str) -> Check:
    limit = -evidence.policy.champion_margin
    if difference.high < 0 and not evidence.policy.champion_strict:
        return measured("champion", "fail", difference, limit, f"{detail} It is significantly worse.")
    if evidence.policy.champion_strict or np.isnan(difference.low):
        return against("champion", difference, limit, detail)
    return measured("champion", "pass" if difference.mean >= limit else "fail", difference, limit, detail)


def _champions_probabilities(champion: Subject, data: PreparedSet, rows: np.ndarray) -> tuple[np.ndarray | None, str]:
    """From pixels prepared as the champion expects them, with a remark if those were not today's."""
    model = champion.classifier
    expected = model.signature.preprocessing
    if expected == data.preprocessing:
        return predict_rows(model, data, rows), ""
    # An image's id does not depend on its preprocessing, so the champion's own set may hold these images.
    if own := training_set(champion, data):
        own_rows = pd.Index(own.manifest["id"]).get_indexer(data.manifest["id"].iloc[rows])
        if (own_rows >= 0).all():
            return predict_rows(model, own, own_rows), f"It saw them as prepared for it, at {model.size} px."
    # Enlarging would hand the champion blurred images, and so flatter the candidate.
    if data.preprocessing.shrinks_to(expected):
        shrunk = (np.asarray(fit(Image.fromarray(data.image(row)), model.size, "stretch")) for row in rows)
        return np.vstack([model.predict(image[None]) for image in shrunk]), f"It saw them shrunk to {model.size} px."
    return None, f"The champion expects {expected}, and these images are not at hand in that form."


def _correct(evidence: Evidence) -> np.ndarray:
    """1 or 0 for each row. An image for which the model gives NaN counts as wrong."""
    finite = np.isfinite(evidence.probabilities).all(axis=1)
    return (finite & (evidence.predicted == evidence.labels(evidence.rows))).astype(float)
