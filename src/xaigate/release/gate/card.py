"""What goes on the model card: the model's facts, the verdict, and the maps that speak most against the model."""

from typing import TYPE_CHECKING

import numpy as np

from xaigate.plots.overlays import outlined, overlay
from xaigate.release.gate.evidence import Evidence
from xaigate.release.gate.explanations import gains, lifts
from xaigate.reports.model_card import Exhibit, ModelCard, render_card
from xaigate.stats.classification import confusion

if TYPE_CHECKING:
    from xaigate.release.gate.files import Ruling

WORST = 4


def model_card(ruling: "Ruling", images: bool) -> str:
    evidence = ruling.verdict.evidence
    assert evidence is not None
    classes: tuple[str, ...] = ()
    counts = None
    if ruling.verdict["outputs"].status == "pass":
        classes = evidence.classes
        counts = confusion(evidence.labels(evidence.rows), evidence.predicted, len(classes))
    return render_card(
        ModelCard(
            name=ruling.name,
            model=ruling.model,
            outcome=ruling.outcome,
            summary=ruling.summary,
            checks=ruling.rows,
            facts=_facts(evidence),
            bound_to=ruling.bound_to,
            classes=classes,
            confusion=counts,
            region=evidence.region,
            worst=_worst(evidence) if images else None,
        )
    )


def _facts(evidence: Evidence) -> dict[str, str]:
    data, bundle, explainer = evidence.data, evidence.subject.bundle, evidence.policy.explainer
    assert bundle is not None
    signature, rows = bundle.signature, evidence.rows
    window, resize, threshold = signature.preprocessing.window, signature.preprocessing.resize, signature.threshold
    decision = "the most probable class"
    if threshold is not None:
        decision = f"{signature.classes[1]} from a probability of {threshold:.3g}"
    return {
        "Network": bundle.model.architecture if bundle.model else "an imported ONNX graph",
        "Classes": ", ".join(signature.classes),
        "Input": f"{signature.preprocessing.size} px, {signature.preprocessing.aspect}"
        + (f", cut from the centre of {resize} px" if resize else "")
        + (f", window {window[0]:g} ± {window[1] / 2:g}" if window else ""),
        "Decision": decision + (f"; unknown below {signature.unknown_below:.3g}" if signature.unknown_below else ""),
        "Trained on": f"{bundle.data.name} ({bundle.data.digest})" if bundle.data else "unknown",
        "Judged on": f"the validation split of {data.name}: {len(rows)} images in "
        f"{len(set(evidence.groups(rows)))} patient groups, {len(evidence.annotated('lesion'))} with a lesion mask "
        f"and {len(evidence.annotated('organ'))} with an organ mask",
        "Policy": f"{evidence.policy.name}, explaining by {explainer.name}",
    }


def _worst(evidence: Evidence) -> dict[str, list[Exhibit]]:
    rows = np.array(list(evidence.attributions), dtype=int)
    by_score = {
        f"Least attribution on the {evidence.region}": ("lift", lifts(evidence, rows)),
        "Least faithful": ("gain", gains(evidence, rows)),
    }
    return {
        title: [
            _exhibit(evidence, rows[index], f"{score} {values[index]:.2f}")
            for index in np.argsort(values)[: min(WORST, np.isfinite(values).sum())]
        ]
        for title, (score, values) in by_score.items()
        if np.isfinite(values).any()
    }


def _exhibit(evidence: Evidence, row: int, score: str) -> Exhibit:
    image, mask = evidence.data.image(row), evidence.mask(row)
    image_id, label = evidence.data.manifest.iloc[row][["id", "label"]]
    (probability,), _ = evidence.values("probability", np.array([row]))
    caption = f"{label}, p = {probability:.2f}; {score}"
    return Exhibit(image_id, caption, outlined(image, mask), overlay(image, evidence.attributions[row], mask))
