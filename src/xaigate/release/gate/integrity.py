"""Are the data and the model what they claim to be? Each answer is computed from the bytes."""

import numpy as np

from xaigate.data.store import PreparedSet, content_digest
from xaigate.errors import BadInput, Refused
from xaigate.release.gate.evidence import Evidence
from xaigate.release.gate.verdict import Check
from xaigate.steps.subject import Subject, find_prepared, in_fold
from xaigate.steps.train import images_of

PARITY_IMAGES = 32
LEAST_VARIATION = 1e-12


def data_integrity(evidence: Evidence) -> Check:
    if content_digest(evidence.data.folder) != evidence.data.digest:
        detail = "The set's pixels, masks or manifest have changed since it was validated. Prepare or pull it again."
        return Check("data_integrity", "fail", detail=detail)
    return Check("data_integrity", "pass", detail="The set's bytes are those that passed validation.")


def leakage(evidence: Evidence) -> Check:
    manifest = evidence.data.manifest
    images, patients = (int((manifest.groupby(key)["split"].nunique() > 1).sum()) for key in ("id", "group"))
    detail = f"{patients} patient groups and {images} images lie in more than one split."
    return Check("leakage", "fail" if images or patients else "pass", images + patients, 0, detail)


def held_out(evidence: Evidence) -> Check:
    seen = seen_in_training(evidence.subject, evidence.data, evidence.rows)
    if seen is None:
        detail = (
            "The model's training set is unknown or not at hand, so it may hold these images. "
            "If you know that it does not, name held_out in gate.waive."
        )
        return Check("held_out", "inconclusive", detail=detail)
    detail = f"The model was trained on the patients of {seen.sum()} of the {len(seen)} validation images."
    return Check("held_out", "fail" if seen.any() else "pass", int(seen.sum()), 0, detail, images=len(seen))


def training_set(subject: Subject, data: PreparedSet) -> PreparedSet | None:
    """The set that the model was trained on, split as it was then, if an unchanged copy is at hand."""
    trained_on = subject.bundle.data if subject.bundle else None
    if trained_on is None:
        return None
    if trained_on.digest == data.digest:
        return in_fold(PreparedSet(data.folder), trained_on.fold, trained_on.folds)
    try:
        found = find_prepared(trained_on, subject.settings.workspace)
    except BadInput:
        return None
    return in_fold(found, trained_on.fold, trained_on.folds) if content_digest(found.folder) == found.digest else None


def seen_in_training(subject: Subject, data: PreparedSet, rows: np.ndarray) -> np.ndarray | None:
    """For each row, whether the model was trained on it or on another image of its patient. None if nobody can say."""
    trained = training_set(subject, data)
    if trained is None:
        return None
    learnt = data.manifest["id"].isin(trained.manifest["id"].iloc[trained.rows("train")])
    return data.manifest["group"].isin(data.manifest["group"][learnt]).to_numpy()[rows]


def onnx_parity(evidence: Evidence) -> Check:
    from xaigate.models.export import LOGIT_TOLERANCE

    images = images_of(evidence.data, evidence.rows[:PARITY_IMAGES])
    try:
        model = evidence.subject.classifier
        if not model.has_weights:
            return Check("onnx_parity", "pass", detail="The graph holds the only copy of the weights.")
        error = model.check_against_weights(images)
    except (BadInput, Refused) as fault:
        detail = str(fault).replace(str(evidence.subject.path), "the bundle")
        return Check("onnx_parity", "fail", limit=LOGIT_TOLERANCE, detail=detail)
    detail = "Relative difference between the logits of the ONNX graph and of the torch weights."
    return Check("onnx_parity", "pass", error, LOGIT_TOLERANCE, detail, images=len(images))


def outputs(evidence: Evidence) -> Check:
    probabilities = evidence.probabilities
    if broken := int((~np.isfinite(probabilities).all(axis=1)).sum()):
        return Check("outputs", "fail", detail=f"The model gives NaN for {broken} of {len(probabilities)} images.")
    if np.ptp(probabilities, axis=0).max() <= LEAST_VARIATION:
        return Check("outputs", "fail", detail="The model gives the same probabilities for every image.")
    return Check("outputs", "pass", detail="The probabilities are finite and depend on the image.")
