"""The explain step: a model and images in; raw maps and overlays out."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from xaigate.config.settings import Settings
from xaigate.data.images import read_image
from xaigate.data.store import PreparedSet
from xaigate.explainers.base import Case, Explanation, image_seed
from xaigate.plots.overlays import overlay
from xaigate.progress import track
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.folders import code_digest, run_step, write_json
from xaigate.steps.subject import Subject

SOURCES = (
    "explainers/**/*.py",
    "scoring/*.py",
    "models/graph.py",
    "plots/overlays.py",
    "steps/explain.py",
    "steps/cases.py",
)
LIBRARIES = ("numpy", "scikit-image")
INDEX, RUNTIME, MAPS, OVERLAYS = "index.parquet", "runtime.json", "maps", "overlays"


def explain_inputs(settings: Settings) -> dict[str, Any]:
    """What decides the result, apart from the model and the images."""
    return {
        "explainer": settings.explainer.resolved,
        "evaluate": asdict(settings.evaluate),
        "precision": settings.precision,
        "code": code_digest(SOURCES, LIBRARIES),
    }


def explain(settings: Settings, subject: Subject, data: PreparedSet) -> Path:
    """The true class of images chosen from the set."""
    rows = choose_rows(data, settings.evaluate.split, settings.evaluate.images, settings.evaluate.seed)

    def write(folder: Path) -> None:
        cases = cases_of(data, rows, subject.classifier.classes, settings.evaluate.seed)
        ids = list(data.manifest["id"][rows])
        _write(folder, settings, subject, ids, cases, map(data.lesion, rows))

    inputs = explain_inputs(settings) | {"model": subject.digest, "data": data.digest, "rows": rows.tolist()}
    return run_step(settings.workspace, "explain", inputs, write)


def explain_files(settings: Settings, subject: Subject, files: Sequence[Path]) -> tuple[Path, list[str]]:
    """The predicted class of each file. Returns the folder and each file's image id; the folder names no file."""
    model = subject.classifier

    def read(file: Path) -> np.ndarray:
        return read_image(file, **asdict(model.signature.preprocessing))

    # Read once ahead, so that a bad file stops the command before the long work.
    ids = [hashlib.sha256(read(file).tobytes()).hexdigest()[:16] for file in track(files, "Reading", len(files))]
    distinct = dict(zip(ids, files, strict=True))

    def cases() -> Iterator[Case]:
        for image_id, file in distinct.items():
            image = read(file)
            yield Case(
                image_id, image, int(model.classify(image[None])[0]), image_seed(settings.evaluate.seed, image_id)
            )

    def write(folder: Path) -> None:
        _write(folder, settings, subject, list(distinct), cases(), [None] * len(distinct))

    inputs = explain_inputs(settings) | {"model": subject.digest, "images": list(distinct)}
    return run_step(settings.workspace, "explain", inputs, write), ids


def map_path(folder: Path, image_id: str) -> Path:
    return folder / MAPS / f"{image_id}.npz"


def overlay_path(folder: Path, image_id: str) -> Path:
    return folder / OVERLAYS / f"{image_id}.png"


def explained_rows(folder: Path, data: PreparedSet) -> np.ndarray:
    return pd.Index(data.manifest["id"]).get_indexer(pd.read_parquet(folder / INDEX)["image"])


def stored_explanation(folder: Path, data: PreparedSet, row: int) -> Explanation:
    return Explanation.load(map_path(folder, data.manifest["id"][row]), data.image(row))


def _write(
    folder: Path,
    settings: Settings,
    subject: Subject,
    ids: list[str],
    cases: Iterable[Case],
    lesions: Iterable[np.ndarray | None],
) -> None:
    model = subject.classifier
    (folder / MAPS).mkdir()
    (folder / OVERLAYS).mkdir()
    explanations = track(settings.explainer.instance.explain_all(model, cases), "Explaining", len(ids))
    index = []
    for explanation, image_id, lesion in zip(explanations, ids, lesions, strict=True):
        explanation.save(map_path(folder, image_id))
        picture = overlay(explanation.image, explanation.attribution, lesion)
        Image.fromarray(picture).save(overlay_path(folder, image_id), compress_level=1)
        probability = model.predict(explanation.image[None])[0, explanation.target]
        index.append({"image": image_id, "class": model.classes[explanation.target], "probability": probability})
    pd.DataFrame(index).to_parquet(folder / INDEX)
    write_json(folder / RUNTIME, {"provider": model.provider, "precision": model.precision})
