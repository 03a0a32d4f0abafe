"""The explain step: a model and images in; raw maps and overlays out."""

import hashlib
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from threadpoolctl import threadpool_limits

from xaigate.config.settings import Settings
from xaigate.data.images import read_image
from xaigate.data.store import PreparedSet
from xaigate.errors import require
from xaigate.explainers.base import Case, Explanation, image_seed
from xaigate.explainers.lime import Lime
from xaigate.explainers.refined import RefinedLime
from xaigate.plots.overlays import overlay
from xaigate.progress import say, track
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.folders import code_digest, produce, read_json, run_step, write_json
from xaigate.steps.shards import Job, Shard, Work, finish, folder_for, in_parts
from xaigate.steps.subject import Subject

SOURCES = (
    "explainers/**/*.py",
    "scoring/**/*.py",
    "models/autoencoder*.py",
    "models/graph.py",
    "models/network.py",
    "models/stock.py",
    "plots/autoencoder.py",
    "plots/overlays.py",
    "stats/decisions.py",
    "steps/explain.py",
    "steps/cases.py",
    "steps/shards.py",
)
LIBRARIES = ("numpy", "scikit-image", "scikit-learn", "torch", "captum")
INDEX, RUNTIME, MAPS, OVERLAYS = "index.parquet", "runtime.json", "maps", "overlays"


def explain_inputs(settings: Settings) -> dict[str, Any]:
    """What decides the result, apart from the model and the images."""
    return {
        "explainer": settings.explainer.resolved,
        "seed": settings.evaluate.seed,
        "choice": [settings.evaluate.split, settings.evaluate.images, settings.evaluate.annotated],
        "precision": settings.precision,
        "backend": settings.backend,
        "code": code_digest(SOURCES, LIBRARIES),
    }


def explain(settings: Settings, subject: Subject, data: PreparedSet) -> Path:
    """The true class of images chosen from the set."""
    rows = chosen_rows(settings, data)
    inputs = explain_inputs(settings) | {"model": subject.digest, "data": data.digest, "rows": rows.tolist()}
    maps = {}
    if isinstance(settings.explainer.instance, RefinedLime) and not folder_for(settings, "explain", inputs).exists():
        maps["plain"] = explain(unrefined(settings), subject, data)
    work = Work(settings, subject, data, maps, len(rows))
    return finish(Job("explain", inputs, work, in_parts(rows), explain_shards, partial(_join, maps.get("plain"))))


def explain_shards(work: Work, shards: Sequence[Shard]) -> None:
    """One stream of explanations feeds them all, so no core waits at the end of a shard."""
    data, model, explainer = work.data, work.subject.classifier, work.settings.explainer.instance
    rows = np.concatenate([shard.rows for shard in shards])
    if "plain" in work.maps:
        found = (explainer.refine(stored_explanation(work.maps["plain"], data, row), data.organ(row)) for row in rows)
    else:
        model.expect(work.images * explainer.calls)
        found = explainer.explain_all(model, cases_of(data, rows, model.classes, work.settings.evaluate.seed))
    with closing(track(found, "Explaining", len(rows))) as stream:  # type: ignore[type-var]
        for shard in shards:
            ids, own = list(data.manifest["id"][shard.rows]), islice(stream, len(shard.rows))
            produce(shard.folder, partial(_write, work.subject, ids, own, map(data.lesion, shard.rows)))
            deque(own, maxlen=0)  # unread if another process has made the shard meanwhile


def unrefined(settings: Settings) -> Settings:
    """With plain LIME in place of refined LIME. Its folder is the one that a study's own LIME cell fills."""
    method = settings.explainer
    if not isinstance(method.instance, RefinedLime):
        return settings
    options = {key: value for key, value in method.options.items() if hasattr(method.instance.plain, key)}
    return replace(settings, explainer=replace(method, path=f"{Lime.__module__}.{Lime.__name__}", options=options))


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
        model.expect(len(distinct) * settings.explainer.instance.calls)
        explanations = track(settings.explainer.instance.explain_all(model, cases()), "Explaining", len(distinct))
        with threadpool_limits(1, "blas"):  # as for shards
            _write(subject, list(distinct), explanations, [None] * len(distinct), folder)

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


def chosen_rows(settings: Settings, data: PreparedSet) -> np.ndarray:
    wanted = settings.evaluate
    rows = choose_rows(data, wanted.split, len(data), wanted.seed)
    if wanted.annotated:
        rows = rows[data.manifest["has_lesion"].to_numpy()[rows]]
        require(len(rows), f"evaluate.annotated is true, but no image of the {wanted.split} split has a lesion mask.")
    return rows[: wanted.images]


def _write(
    subject: Subject,
    ids: list[str],
    explanations: Iterable[Explanation],
    lesions: Iterable[np.ndarray | None],
    folder: Path,
) -> None:
    model = subject.classifier
    (folder / MAPS).mkdir()
    (folder / OVERLAYS).mkdir()
    index = []
    for explanation, image_id, lesion in zip(explanations, ids, lesions, strict=True):
        explanation.save(map_path(folder, image_id))
        picture = overlay(explanation.image, explanation.attribution, lesion)
        Image.fromarray(picture).save(overlay_path(folder, image_id), compress_level=1)
        probabilities = model.predict(explanation.image[None])
        index.append(
            {
                "image": image_id,
                "class": model.classes[explanation.target],
                "probability": probabilities[0, explanation.target],
                "answer": model.signature.answers(probabilities)[0],
            }
        )
        if explanation.removed_weight is not None:
            index[-1]["removed_weight"] = explanation.removed_weight
        if explanation.organ_fault:
            say(f"Image {image_id} is left unrefined: its computed organ mask is {explanation.organ_fault}.")
    pd.DataFrame(index).to_parquet(folder / INDEX)
    write_json(folder / RUNTIME, {"provider": model.provider, "precision": model.precision, "backend": model.backend})


def _join(plain: Path | None, folder: Path, shards: list[Path]) -> None:
    for shard in shards:
        for part in (MAPS, OVERLAYS):
            shutil.copytree(shard / part, folder / part, dirs_exist_ok=True)
    pd.concat([pd.read_parquet(shard / INDEX) for shard in shards], ignore_index=True).to_parquet(folder / INDEX)
    runtimes = [read_json(source / RUNTIME) for source in ([plain] if plain else shards)]
    write_json(folder / RUNTIME, {key: ", ".join(sorted({each[key] for each in runtimes})) for key in runtimes[0]})
