"""Steps' folders, recorded in MLflow. Recording twice changes nothing."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from xaigate.config.settings import Settings
from xaigate.config.typed import flatten
from xaigate.data.store import PreparedSet
from xaigate.models.bundle import Bundle
from xaigate.steps import autoencoder, evaluate, explain, train
from xaigate.steps.folders import fingerprint_of, read_json
from xaigate.steps.rules import read_rules, rule_scores, sheet_path
from xaigate.steps.subject import Subject
from xaigate.tracking.autoencoders import log_autoencoder
from xaigate.tracking.registry import Version, log_bundle, register, run_of_bundle
from xaigate.tracking.runs import Run, Tracker
from xaigate.tracking.settings import registry_name
from xaigate.tracking.store import recording
from xaigate.tracking.view import picture_key

CHARTED_OVERLAYS = 4
NOT_EVALUATED = "none"


@recording()
def record_data(tracker: Tracker, data: PreparedSet) -> str:
    marks = {"prepare": data.digest}
    if run_id := tracker.find("prepare", marks):
        return run_id
    with tracker.fill("prepare", f"data: {data.name}", marks) as run:
        _log_data(run, tracker, data)
        run.metrics({f"images/{name}": count for name, count in data.manifest["label"].value_counts().items()})
    return run.id


@recording()
def record_training(tracker: Tracker, settings: Settings, data: PreparedSet, folder: Path) -> Version:
    marks = {"train": fingerprint_of(folder), "bundle": Subject(folder / train.BUNDLE, settings).digest}
    run_id = tracker.find("train", marks)
    if run_id is None:
        with tracker.fill("train", f"{settings.aug.name} {settings.model_name} {_replicate(settings)}", marks) as run:
            run.settings(_training_settings(settings, data))
            _log_data(run, tracker, data)
            metrics = read_json(folder / train.METRICS)
            run.tags({"xaigate.provider": metrics["provider"]})
            run.metrics({f"{split}_{name}": v for split in ("val", "test") for name, v in metrics[split].items()})
            run.metrics(
                {name: metrics.get(name) for name in ("onnx_error", "kept_epoch", "threshold", "unknown_below")}
            )
            _log_curves(run, pd.read_csv(folder / train.CURVES, index_col="epoch"))
            run.files(*(folder / name for name in (train.METRICS, train.CURVES, train.PREDICTIONS, *train.FIGURES)))
            log_bundle(run, Bundle.open(folder / train.BUNDLE))
        run_id = run.id
    return register(tracker.client, settings.tracking.name or registry_name(data.name), run_id)


@recording()
def record_autoencoder(tracker: Tracker, settings: Settings, data: PreparedSet, folder: Path) -> Version:
    """Registered beside the classifiers, as NAME-autoencoder."""
    marks = {"autoencoder": fingerprint_of(folder), "autoencoder_of": autoencoder.training_data(folder)}
    run_id = tracker.find("autoencoder", marks)
    if run_id is None:
        with tracker.fill("autoencoder", f"autoencoder {_replicate(settings)}", marks) as run:
            inputs = {"autoencoder": asdict(settings.autoencoder), "data": asdict(data.preprocessing)}
            run.settings({"data": data.name, "seed": settings.seed} | flatten(inputs))
            _log_data(run, tracker, data)
            run.metrics(autoencoder.scores(folder))
            _log_curves(run, pd.read_csv(folder / autoencoder.CURVES, index_col="round"))
            run.files(folder / autoencoder.METRICS, folder / autoencoder.CURVES, folder / autoencoder.LATENT_FIGURES)
            if tracker.settings.images:
                run.files(folder / autoencoder.PICTURES)
            log_autoencoder(run, folder / autoencoder.MODEL)
        run_id = run.id
    return register(tracker.client, f"{settings.tracking.name or registry_name(data.name)}-autoencoder", run_id)


@recording()
def record_explanations(
    tracker: Tracker, settings: Settings, subject: Subject, data: PreparedSet, explained: Path, evaluated: Path | None
) -> str:
    """One child of the model's run holds an explainer's maps and, once they are evaluated, its scores."""
    parent = subject.run_id or run_of_bundle(tracker.client, subject.digest)
    step = "evaluate" if evaluated else "explain"
    maps = {"explain": fingerprint_of(explained)}
    marks = maps | {"evaluate": fingerprint_of(evaluated) if evaluated else NOT_EVALUATED}
    if run_id := tracker.find(step, marks if evaluated else maps, parent):
        return run_id
    unscored = tracker.find(step, maps | {"evaluate": NOT_EVALUATED}, parent)
    of_model = tracker.client.get_run(parent).data if parent else None
    name = settings.explainer.name + (f" {of_model.tags['mlflow.runName']}" if of_model else "")
    with tracker.fill(step, name, marks, parent, extend=unscored) as run:
        if of_model:
            # Repeated here so that one table can show accuracy beside explanation quality.
            run.settings({key: of_model.params.get(f"settings.{key}") for key in ("model", "aug", "seed")})
            run.metrics({"test_balanced_accuracy": of_model.metrics.get("test_balanced_accuracy")})
        if not unscored:
            _log_maps(run, tracker, settings, data, explained)
        if evaluated:
            run.settings(flatten({"sanity": asdict(settings.sanity)}))
            _log_scores(run, tracker, evaluated)
    return run.id


def _replicate(settings: Settings) -> str:
    return f"seed {settings.seed}" + (f" fold {settings.train.fold}" if settings.train.folds > 1 else "")


def _log_curves(run: Run, curves: pd.DataFrame) -> None:
    for step, row in curves.iterrows():
        run.metrics({f"curves/{name}": value for name, value in row.items()}, step=int(step))


def _training_settings(settings: Settings, data: PreparedSet) -> dict[str, Any]:
    inputs = train.train_inputs(settings)
    del inputs["code"]
    names = {"model": settings.model_name, "aug": settings.aug.name, "data": data.name}
    return names | flatten(inputs | {"data": asdict(data.preprocessing)})


def _log_data(run: Run, tracker: Tracker, data: PreparedSet) -> None:
    run.data(data.name, data.digest)
    run.files(data.report if tracker.settings.images else data.report_without_images, under="data")


def _log_maps(run: Run, tracker: Tracker, settings: Settings, data: PreparedSet, folder: Path) -> None:
    inputs = {"explainer": settings.explainer.resolved, "evaluate": asdict(settings.evaluate)}
    run.settings({"explainer": settings.explainer.name} | flatten(inputs))
    run.data(data.name, data.digest)
    run.tags({f"xaigate.{key}": value for key, value in read_json(folder / explain.RUNTIME).items()})
    run.metrics(rule_scores(read_rules(folder)))
    run.files(folder / explain.INDEX)
    # A sheet of exemplars lies beside its map, and shows the image.
    maps = sorted((folder / explain.MAPS).iterdir())
    run.files(*(file for file in maps if tracker.settings.images or file.suffix != ".png"), under=explain.MAPS)
    if tracker.settings.images:
        run.files(folder / explain.OVERLAYS)
        for image_id in pd.read_parquet(folder / explain.INDEX)["image"][:CHARTED_OVERLAYS]:
            run.picture(picture_key(image_id), np.asarray(Image.open(explain.overlay_path(folder, image_id))))
            if (sheet := sheet_path(folder, image_id)).exists():
                run.picture(f"exemplars_{image_id[:8]}", np.asarray(Image.open(sheet).convert("RGB")))


def _log_scores(run: Run, tracker: Tracker, folder: Path) -> None:
    summary = read_json(folder / evaluate.SUMMARY)
    run.files(folder / evaluate.SCORES, folder / evaluate.SUMMARY)
    if tracker.settings.images:
        run.files(folder / evaluate.MEAN_MAPS)
    run.tags({"xaigate.sanity": summary["sanity"] or "not run"})
    for metric, figures in summary["metrics"].items():
        name, by_stage, stage = metric.partition("/")
        values = {name: figures["mean"]} | {f"{name}/{part}": figures[part] for part in ("low", "high", "chance", "n")}
        run.metrics(values, step=int(stage.partition("_")[0]) if by_stage else 0)
