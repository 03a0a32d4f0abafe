"""The evaluate step: explanations in; a score for each image and metric, and their summary, out."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaigate.config.settings import Settings
from xaigate.data.store import PreparedSet
from xaigate.explainers.base import Explanation, image_seed
from xaigate.explainers.organ import mask_fault, organ_mask
from xaigate.explainers.refined import RefinedLime
from xaigate.metrics.base import Evidence
from xaigate.metrics.class_means import class_means
from xaigate.metrics.regions import top_regions
from xaigate.metrics.registry import load_metrics, metric_paths
from xaigate.metrics.score import Score, summarise
from xaigate.plots.overlays import overlay
from xaigate.plugins import source_digests
from xaigate.progress import track
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.explain import explain, explain_inputs, explained_rows, stored_explanation, unrefined
from xaigate.steps.folders import code_digest, fingerprint_of, read_json, run_step, write_json
from xaigate.steps.subject import Subject
from xaigate.steps.train import images_of

SOURCES = (
    "metrics/*.py",
    "models/randomise*.py",
    "models/stages.py",
    "models/stepwise.py",
    "models/export.py",
    "stats/*.py",
    "steps/evaluate.py",
    "plots/maps.py",
)
LIBRARIES = ("scikit-image", "scipy", "torch")
SCORES, SUMMARY, STRIP, MEAN_MAPS = "scores.parquet", "summary.json", "strip.npz", "mean_maps.png"
CALIBRATION_IMAGES = 32


def evaluate_inputs(settings: Settings) -> dict[str, Any]:
    """What decides the result, apart from the explanations."""
    metrics = metric_paths(settings.evaluate.metrics)
    return _sanity_inputs(settings) | {
        "metrics": metrics,
        "source": source_digests(metrics),
        "organ": settings.evaluate.organ,
    }


def evaluate(settings: Settings, subject: Subject, data: PreparedSet, explained: Path) -> Path:
    inputs = evaluate_inputs(settings) | {"explained": fingerprint_of(explained)}
    return run_step(settings.workspace, "evaluate", inputs, lambda out: _write(out, settings, subject, data, explained))


def _write(folder: Path, settings: Settings, subject: Subject, data: PreparedSet, explained: Path) -> None:
    from xaigate.plots.maps import mean_maps_figure

    metrics, rows = load_metrics(settings.evaluate.metrics), explained_rows(explained, data)
    areas = _areas(settings, subject, data, explained, rows)
    scores: dict[int, list[Score]] = {}
    for row in track(rows, "Scoring", len(rows)):
        evidence = _evidence(settings, subject, data, row, stored_explanation(explained, data, row), areas)
        scores[row] = [score for metric in metrics for score in metric(evidence)]
    table, status = _table(data, scores), None

    if settings.sanity.images:
        checked = _check_sanity(unrefined(settings), subject, data, rows[: settings.sanity.images], areas)
        status = read_json(checked / SUMMARY)["sanity"]
        table = pd.concat([table, pd.read_parquet(checked / SCORES)], ignore_index=True)
        shutil.copy(checked / STRIP, folder)

    table.to_parquet(folder / SCORES)
    scales = [scale for metric in metrics for scale in metric.scales]
    summary = summarise(table, {scale.name: scale.bounds for scale in scales})
    for scale in scales:
        summary.get(scale.name, {})["better"] = scale.better
    write_json(folder / SUMMARY, {"metrics": summary, "sanity": status})
    means = class_means(stored_explanation(explained, data, row) for row in rows)
    pictures = [
        (subject.classifier.classes[target], mean.count, overlay(mean.image, mean.attribution))
        for target, mean in means.items()
    ]
    mean_maps_figure(pictures).savefig(folder / MEAN_MAPS)


def _evidence(
    settings: Settings, subject: Subject, data: PreparedSet, row: int, found: Explanation, areas: dict[str, int]
) -> Evidence:
    explainer, image_id, organ = settings.explainer.instance, data.manifest["id"][row], data.organ(row)

    def again(image: np.ndarray, seed: int) -> Explanation:
        if isinstance(explainer, RefinedLime):
            plain = explainer.plain.explain(subject.classifier, image, found.target, seed)
            return explainer.refine(plain, data.organ(row))
        return explainer.explain(subject.classifier, image, found.target, seed)

    if organ is None and settings.evaluate.organ == "auto":
        computed = organ_mask(found.image)
        organ = None if mask_fault(found.image, computed) else computed
    seed = image_seed(settings.evaluate.seed, image_id)
    return Evidence(found, subject.classifier, again, seed, data.lesion(row), organ, areas.get(image_id))


def _sanity_inputs(settings: Settings) -> dict[str, Any]:
    return {
        "sanity": asdict(settings.sanity),
        "lime": explain_inputs(replace(settings, explainer=settings.lime)),
        "code": code_digest(SOURCES, LIBRARIES),
    }


def _check_sanity(
    settings: Settings, subject: Subject, data: PreparedSet, rows: np.ndarray, areas: dict[str, int]
) -> Path:
    """A folder of its own, so that a refined explainer, or another choice of metrics, does not pay for it again."""

    def write(folder: Path) -> None:
        from xaigate.metrics.sanity import sanity_check

        result = sanity_check(
            subject.classifier,
            settings.explainer.instance,
            list(cases_of(data, rows, subject.classifier.classes, settings.evaluate.seed)),
            list(data.manifest["group"][rows]),
            images_of(data, choose_rows(data, "train", CALIBRATION_IMAGES, settings.evaluate.seed)),
            settings.sanity,
            areas,
        )
        _table(data, dict(zip(rows, result.scores, strict=True))).to_parquet(folder / SCORES)
        write_json(folder / SUMMARY, {"sanity": result.status})
        np.savez_compressed(folder / STRIP, **result.strip)  # type: ignore[arg-type]

    inputs = _sanity_inputs(settings) | {"maps": explain_inputs(settings), "model": subject.digest}
    inputs |= {"data": data.digest, "rows": rows.tolist()}
    return run_step(settings.workspace, "sanity", inputs, write)


def _table(data: PreparedSet, scores: dict[int, list[Score]]) -> pd.DataFrame:
    rows = [
        (data.manifest["id"][row], data.manifest["group"][row], data.labels[row], *vars(score).values())
        for row, found in scores.items()
        for score in found
    ]
    return pd.DataFrame(rows, columns=["image", "group", "label", *vars(Score(""))])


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
