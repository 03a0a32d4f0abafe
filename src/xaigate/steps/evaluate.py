"""The evaluate step: explanations in; a score for each image and metric, and their summary, out."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaigate.config.settings import Settings
from xaigate.data.store import PreparedSet
from xaigate.metrics.fidelity import fidelity_scores
from xaigate.metrics.overlap import overlap_scores
from xaigate.metrics.regions import top_regions
from xaigate.metrics.score import Score, summarise
from xaigate.progress import say
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.explain import explain, explain_inputs, explained_rows, stored_explanation
from xaigate.steps.folders import code_digest, fingerprint_of, run_step, write_json
from xaigate.steps.subject import Subject
from xaigate.steps.train import images_of

SOURCES = ("metrics/*.py", "models/randomise.py", "models/export.py", "stats/*.py", "steps/evaluate.py")
LIBRARIES = ("scikit-image", "scipy", "torch")
SCORES, SUMMARY, STRIP = "scores.parquet", "summary.json", "strip.npz"
CALIBRATION_IMAGES = 32


def evaluate_inputs(settings: Settings) -> dict[str, Any]:
    """What decides the result, apart from the explanations."""
    return {
        "sanity": asdict(settings.sanity),
        "lime": explain_inputs(replace(settings, explainer=settings.lime)),
        "code": code_digest(SOURCES, LIBRARIES),
    }


def evaluate(settings: Settings, subject: Subject, data: PreparedSet, explained: Path) -> Path:
    inputs = evaluate_inputs(settings) | {"explained": fingerprint_of(explained)}
    return run_step(settings.workspace, "evaluate", inputs, lambda out: _write(out, settings, subject, data, explained))


def _write(folder: Path, settings: Settings, subject: Subject, data: PreparedSet, explained: Path) -> None:
    rows = explained_rows(explained, data)
    areas = _areas(settings, subject, data, explained, rows)
    scores: dict[int, list[Score]] = {}
    for row in rows:
        explanation = stored_explanation(explained, data, row)
        regions = top_regions(explanation, areas.get(data.manifest["id"][row]))
        scores[row] = fidelity_scores(explanation) + overlap_scores(regions, data.lesion(row))

    status = None
    if settings.sanity.images and subject.bundle is None:
        say("An ONNX file alone has no weights to randomise, so there is no sanity check.")
    elif settings.sanity.images:
        from xaigate.metrics.sanity import sanity_check

        checked = rows[: settings.sanity.images]
        result = sanity_check(
            subject.classifier,
            settings.explainer.instance,
            list(cases_of(data, checked, subject.classifier.classes, settings.evaluate.seed)),
            list(data.manifest["group"][checked]),
            images_of(data, choose_rows(data, "train", CALIBRATION_IMAGES, settings.evaluate.seed)),
            settings.sanity,
            areas,
        )
        status = result.status
        for row, found in zip(checked, result.scores, strict=True):
            scores[row] += found
        np.savez_compressed(folder / STRIP, **result.strip)  # type: ignore[arg-type]

    table = pd.DataFrame(
        {
            "image": data.manifest["id"][row],
            "group": data.manifest["group"][row],
            "label": data.labels[row],
            **asdict(score),
        }
        for row, found in scores.items()
        for score in found
    )
    table.to_parquet(folder / SCORES)
    write_json(folder / SUMMARY, {"metrics": summarise(table), "sanity": status})


def _areas(
    settings: Settings, subject: Subject, data: PreparedSet, explained: Path, rows: np.ndarray
) -> dict[str, int]:
    """A map without segments is scored over the area of LIME's top five on the same image."""
    if stored_explanation(explained, data, rows[0]).segments is not None:
        return {}
    by_lime = explain(replace(settings, explainer=settings.lime), subject, data)
    return {
        data.manifest["id"][row]: int(np.count_nonzero(top_regions(stored_explanation(by_lime, data, row))))
        for row in rows
    }
