"""The train step: a prepared set in; a bundle, curves, predictions and scores out."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaigate.config.settings import Settings
from xaigate.data.store import PreparedSet
from xaigate.errors import require
from xaigate.models.bundle import Bundle, TrainedOn
from xaigate.models.graph import UNKNOWN, Signature, activate
from xaigate.models.pretrained import weights_file
from xaigate.progress import track
from xaigate.scoring.classifier import Classifier
from xaigate.stats.classification import answer_estimates, classification_scores, confusion
from xaigate.stats.decisions import answered, confidence_floor, decide, operating_threshold
from xaigate.steps.folders import code_digest, digest_of, files_digest, run_step, write_json
from xaigate.steps.subject import in_fold

SOURCES = (
    *(f"training/{name}.py" for name in ("checkpoint", "classifier", "loss", "settings")),
    *(f"models/{name}.py" for name in ("bundle", "export", "graph", "network", "pretrained", "settings")),
    *(f"stats/{name}.py" for name in ("classification", "decisions", "ranking")),
    "augment/*.py",
    "steps/train.py",
)
LIBRARIES = ("torch", "timm", "onnx")
BUNDLE, CURVES, PREDICTIONS, METRICS = "bundle", "curves.csv", "predictions.parquet", "metrics.json"
FIGURES = ("curves.png", "confusion.png")
PARITY_IMAGES, IMAGES_AT_ONCE = 8, 250


def train_inputs(settings: Settings) -> dict[str, Any]:
    """What decides the result, apart from the data."""
    file = weights_file(settings.model)
    return {
        "model": asdict(settings.model) | {"weights": files_digest([file]) if file else settings.model.weights},
        "aug": settings.aug.resolved,
        "train": asdict(settings.train),
        "seed": settings.seed,
        "code": code_digest(SOURCES, LIBRARIES),
    }


def train(settings: Settings, data: PreparedSet) -> Path:
    require(
        not (settings.train.unknown_share and UNKNOWN in data.classes),
        f"With train.unknown_share, no class may be called {UNKNOWN!r}. Use data.rename or data.drop.",
    )
    inputs = train_inputs(settings) | {"data": data.digest}
    # Kept apart from the output, which DVC deletes before it runs a stage.
    unfinished = settings.workspace / "unfinished" / digest_of(inputs)
    data = in_fold(data, settings.train.fold, settings.train.folds)
    folder = run_step(settings.workspace, "train", inputs, lambda out: _write(out, settings, data, unfinished))
    shutil.rmtree(unfinished, ignore_errors=True)
    return folder


def predict_rows(model: Classifier, data: PreparedSet, rows: np.ndarray) -> np.ndarray:
    chunks = np.array_split(rows, -(-len(rows) // IMAGES_AT_ONCE))
    return np.concatenate([model.predict(images_of(data, chunk)) for chunk in track(chunks, "Predicting", len(chunks))])


def images_of(data: PreparedSet, rows: np.ndarray) -> np.ndarray:
    return np.stack([data.image(row) for row in rows])


def _signature(settings: Settings, data: PreparedSet, val_logits: np.ndarray) -> Signature:
    activation: Any = "softmax" if settings.train.loss == "softmax" else "sigmoid"
    probabilities, share = activate(val_logits, activation), settings.train.unknown_share
    threshold = operating_threshold(data.labels[data.rows("val")], probabilities) if len(data.classes) == 2 else None
    floor = confidence_floor(probabilities, decide(probabilities, threshold), share) if share else None
    return Signature(data.classes, data.preprocessing, activation, threshold, floor)


def _write(folder: Path, settings: Settings, data: PreparedSet, unfinished: Path) -> None:
    from xaigate.plots.training import confusion_figure, curves_figure
    from xaigate.training.classifier import train_classifier

    trained = train_classifier(
        data,
        settings.model,
        settings.aug.instance,
        settings.train,
        seed=settings.seed,
        device=settings.device,
        checkpoint=unfinished / "checkpoint.pt",
    )
    signature = _signature(settings, data, trained.val_logits)
    threshold = signature.threshold
    trained_on = TrainedOn(data.name, data.digest, settings.train.fold, settings.train.folds)
    Bundle(folder / BUNDLE, signature, settings.model, trained_on).write(trained.network)

    # Scores come from the files just written, so they describe the model that is shipped.
    model = Classifier.load(folder / BUNDLE, device=settings.device)
    metrics: dict[str, Any] = {
        "onnx_error": model.check_against_weights(images_of(data, data.rows("val")[:PARITY_IMAGES])),
        "kept_epoch": trained.kept_epoch,
        "threshold": threshold,
        "unknown_below": signature.unknown_below,
        "provider": model.provider,
    }
    tables = []
    for split in ("val", "test"):
        rows = data.rows(split)
        probabilities = predict_rows(model, data, rows)
        metrics[split] = classification_scores(data.labels[rows], probabilities, data.classes, threshold)
        table = data.manifest.iloc[rows].filter(regex="^(id|split|group|subgroup_.*)$").rename(columns={"id": "image"})
        table = table.assign(label=data.labels[rows], predicted=decide(probabilities, threshold))
        if signature.unknown_below is not None:
            table["answered"] = answered(probabilities, table["predicted"], signature.unknown_below)
            scores = answer_estimates(*(table[column] for column in ("label", "predicted", "answered", "group")))
            metrics[split] |= {name: score.mean for name, score in scores.items()}
        tables.append(table.assign(**{f"p{index}": column for index, column in enumerate(probabilities.T)}))
    matrix = confusion(tables[-1]["label"], tables[-1]["predicted"], len(data.classes))
    write_json(folder / METRICS, metrics | {"classes": data.classes, "confusion": matrix.tolist()})
    pd.concat(tables).to_parquet(folder / PREDICTIONS, index=False)
    trained.curves.to_csv(folder / CURVES, index=False)
    for name, figure in zip(
        FIGURES, (curves_figure(trained.curves), confusion_figure(matrix, data.classes)), strict=True
    ):
        figure.savefig(folder / name)
