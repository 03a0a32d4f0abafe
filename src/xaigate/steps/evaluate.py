"""The evaluate step: explanations in; a score for each image and metric, and their summary, out."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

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
from xaigate.steps.folders import code_digest, fingerprint_of, produce, read_json, write_json
from xaigate.steps.shards import Job, Shard, Work, finish, folder_for, in_parts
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
    if (folder := folder_for(settings, "evaluate", inputs)).exists():
        fingerprint_of(folder)
        return folder
    rows, maps = explained_rows(explained, data), {}
    if stored_explanation(explained, data, rows[0]).segments is None:
        maps["lime"] = explain(replace(settings, explainer=settings.lime), subject, data)
    work = Work(settings, subject, data, maps | {"own": explained}, len(rows))
    checks = [_sanity_job(work, maps, rows[: settings.sanity.images])] if settings.sanity.images else []
    join = partial(_join, work, rows, [check.folder for check in checks])
    return finish(*checks, Job("evaluate", inputs, work, in_parts(rows), score_shards, join))


def score_shards(work: Work, shards: Sequence[Shard]) -> None:
    metrics = load_metrics(work.settings.evaluate.metrics)

    def write(rows: np.ndarray, folder: Path) -> None:
        areas, scores = _areas(work, rows), {}
        for row in rows:
            evidence = _evidence(work, row, areas)
            scores[row] = [score for metric in metrics for score in metric(evidence)]
        _table(work.data, scores).to_parquet(folder / SCORES)

    for shard in track(shards, "Scoring, in shards", len(shards)):
        produce(shard.folder, partial(write, shard.rows))


def _join(work: Work, rows: np.ndarray, checks: list[Path], folder: Path, shards: list[Path]) -> None:
    from xaigate.plots.maps import mean_maps_figure

    # In Arrow, since pandas would hold an object for every curve.
    tables = [pq.ParquetFile(part / SCORES).read(use_threads=False) for part in (*shards, *checks)]
    joined = pa.concat_tables(tables, promote_options="permissive").replace_schema_metadata()
    pq.write_table(joined, folder / SCORES)
    table, status = joined.select(["metric", "group", "value", "chance", "reason"]).to_pandas(), None
    for checked in checks:
        status = read_json(checked / SUMMARY)["sanity"]
        shutil.copy(checked / STRIP, folder)
    scales = [scale for metric in load_metrics(work.settings.evaluate.metrics) for scale in metric.scales]
    summary = summarise(table, {scale.name: scale.bounds for scale in scales})
    for scale in scales:
        summary.get(scale.name, {})["better"] = scale.better
    write_json(folder / SUMMARY, {"metrics": summary, "sanity": status})
    means = class_means(stored_explanation(work.maps["own"], work.data, row) for row in rows)
    classes = (work.subject.bundle or work.subject.classifier).signature.classes  # a bundle's without opening it
    pictures = [(classes[target], mean.count, overlay(mean.image, mean.attribution)) for target, mean in means.items()]
    mean_maps_figure(pictures).savefig(folder / MEAN_MAPS)


def _evidence(work: Work, row: int, areas: dict[str, int]) -> Evidence:
    settings, subject, data = work.settings, work.subject, work.data
    found = stored_explanation(work.maps["own"], data, row)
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
    lesion, area = data.lesion(row), areas.get(image_id)
    return Evidence(found, subject.classifier, again, seed, lesion, organ, area, explainer.weighs_evidence)


def _sanity_inputs(settings: Settings) -> dict[str, Any]:
    return {
        "sanity": asdict(settings.sanity),
        "lime": explain_inputs(replace(settings, explainer=settings.lime)),
        "code": code_digest(SOURCES, LIBRARIES),
    }


def _sanity_job(scoring: Work, maps: Mapping[str, Path], rows: np.ndarray) -> Job:
    """A folder of its own, so that a refined explainer, or another choice of metrics, does not pay for it again."""
    work = replace(scoring, settings=unrefined(scoring.settings), maps=maps, images=len(rows))
    inputs = _sanity_inputs(work.settings) | {"maps": explain_inputs(work.settings), "model": work.subject.digest}
    inputs |= {"data": work.data.digest, "rows": rows.tolist()}

    def join(folder: Path, shards: list[Path]) -> None:
        shutil.copytree(shards[0], folder, dirs_exist_ok=True)

    return Job("sanity", inputs, work, [rows], check_sanity, join)  # one shard: the verdict weighs all its images


def check_sanity(work: Work, shards: Sequence[Shard]) -> None:
    from xaigate.metrics.sanity import sanity_check

    settings, model, data, [shard] = work.settings, work.subject.classifier, work.data, shards

    def write(folder: Path) -> None:
        result = sanity_check(
            model,
            settings.explainer.instance,
            list(cases_of(data, shard.rows, model.classes, settings.evaluate.seed)),
            list(data.manifest["group"][shard.rows]),
            images_of(data, choose_rows(data, "train", CALIBRATION_IMAGES, settings.evaluate.seed)),
            settings.sanity,
            _areas(work, shard.rows),
        )
        _table(data, dict(zip(shard.rows, result.scores, strict=True))).to_parquet(folder / SCORES)
        write_json(folder / SUMMARY, {"sanity": result.status})
        np.savez_compressed(folder / STRIP, **result.strip)  # type: ignore[arg-type]

    produce(shard.folder, write)


def _table(data: PreparedSet, scores: dict[int, list[Score]]) -> pd.DataFrame:
    rows = [
        (data.manifest["id"][row], data.manifest["group"][row], data.labels[row], *vars(score).values())
        for row, found in scores.items()
        for score in found
    ]
    table = pd.DataFrame(rows, columns=["image", "group", "label", *vars(Score(""))])
    return table.astype({"value": float, "chance": float})  # alike in every shard, whatever a plug-in gives


def _areas(work: Work, rows: np.ndarray) -> dict[str, int]:
    """A map without segments is scored over the area of LIME's top five on the same image."""
    if "lime" not in work.maps:
        return {}
    regions = (top_regions(stored_explanation(work.maps["lime"], work.data, row)) for row in rows)
    return dict(zip(work.data.manifest["id"][rows], (int(np.count_nonzero(top)) for top in regions), strict=True))
