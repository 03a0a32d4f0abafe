"""Do the maps describe the model, and do they point at the disease? These checks draw images as they need them."""

import numpy as np

from xaigate.metrics.sanity import HALFWAY, MEASURES, sanity_check
from xaigate.metrics.settings import SanitySettings
from xaigate.release.gate.deciding import against, mean_over_patients, with_growing_evidence, without_masks, worst_of
from xaigate.release.gate.evidence import Evidence
from xaigate.release.gate.verdict import Check
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.evaluate import CALIBRATION_IMAGES
from xaigate.steps.train import images_of


def localisation(evidence: Evidence, persist: bool) -> Check:
    policy, region = evidence.policy, evidence.region
    annotated = evidence.annotated(region)[: policy.most_images]
    if not len(annotated):
        return without_masks("localisation", "a lesion or organ" if policy.region == "auto" else f"the {region}'s")
    detail = f"The {region}'s share of the positive attribution, over its share of the image; chance is 1."

    def look(rows: np.ndarray, alpha: float) -> Check:
        evidence.explain(rows)
        estimate = mean_over_patients(lifts(evidence, rows), evidence.groups(rows), evidence.labels(rows), alpha)
        return against("localisation", estimate, policy.lift_floor, detail)

    return with_growing_evidence(look, annotated, policy.images, persist=persist)


def faithfulness(evidence: Evidence, persist: bool) -> Check:
    policy = evidence.policy
    detail = "Area between the insertion and deletion curves, minus that of a random order."

    def look(rows: np.ndarray, alpha: float) -> Check:
        evidence.explain(rows)
        estimate = mean_over_patients(gains(evidence, rows), evidence.groups(rows), evidence.labels(rows), alpha)
        return against("faithfulness", estimate, 0.0, detail)

    return with_growing_evidence(look, evidence.rows[: policy.most_images], policy.images, persist=persist)


def sanity(evidence: Evidence, persist: bool) -> Check:
    policy, data = evidence.policy, evidence.data
    calibration = images_of(data, choose_rows(data, "train", CALIBRATION_IMAGES, evidence.seed))

    def look(rows: np.ndarray, alpha: float) -> Check:
        cases = list(cases_of(data, rows, evidence.classes, evidence.seed))
        result = sanity_check(
            evidence.subject.classifier,
            evidence.explainer,
            cases,
            list(evidence.groups(rows)),
            calibration,
            SanitySettings(len(rows), policy.sanity_samples, curve=False),
            {case.id: evidence.top_area for case in cases},
        )
        for row, scores in zip(rows, result.scores, strict=True):
            evidence.note(row, scores)
        return worst_of((_position(evidence, measure, rows, alpha) for measure in MEASURES), key=float)

    return with_growing_evidence(look, evidence.rows[: policy.most_images], policy.sanity_images, persist=persist)


def lifts(evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    mass, share = evidence.values(f"{evidence.region}_mass", rows)
    return mass / share


def gains(evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    by_map, by_chance = np.subtract(evidence.values("insertion_auc", rows), evidence.values("deletion_auc", rows))
    return by_map - by_chance


def _position(evidence: Evidence, measure: str, rows: np.ndarray, alpha: float) -> Check:
    positions, _ = evidence.values(f"sanity_position_{measure}", rows)
    detail = f"Likeness ({measure}) of the maps once the weights are random: 0 is chance, 1 a mere change of seed."
    estimate = mean_over_patients(positions, evidence.groups(rows), alpha=alpha)
    return against("sanity", estimate, HALFWAY, detail, below=True)
