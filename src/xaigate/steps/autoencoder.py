"""The autoencoder step: a prepared set in; ABELE's autoencoder, its scores and its latent map out."""

import shlex
import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from xaigate.config.settings import Settings
from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput
from xaigate.progress import say
from xaigate.steps.dvc_file import DVC_FOLDER
from xaigate.steps.folders import RECORD, code_digest, digest_of, produce, read_json, run_step
from xaigate.steps.subject import Subject, in_fold

SOURCES = (
    "training/autoencoder*.py",
    "training/checkpoint.py",
    "models/autoencoder*.py",
    "augment/warp.py",
    "explainers/abele/latent.py",
    "plots/autoencoder.py",
    "steps/autoencoder.py",
)
LIBRARIES = ("torch", "scikit-learn")
MODEL, METRICS, CURVES, PICTURES = "autoencoder", "metrics.json", "curves.csv", "figures"
LATENT = "latent"  # inside MODEL, so that the map travels with it
LATENT_FIGURES = "latent_figures"  # apart from PICTURES, since they show no pixels


def autoencoder_inputs(settings: Settings) -> dict[str, Any]:
    """What decides the result, apart from the data."""
    return {
        "autoencoder": asdict(settings.autoencoder),
        "fold": [settings.train.fold, settings.train.folds],
        "seed": settings.seed,
        "code": code_digest(SOURCES, LIBRARIES),
    }


def train(settings: Settings, data: PreparedSet) -> Path:
    inputs = autoencoder_inputs(settings) | {"data": data.digest}
    unfinished = settings.workspace / "unfinished" / digest_of(inputs)
    data = in_fold(data, settings.train.fold, settings.train.folds)
    folder = run_step(settings.workspace, "autoencoder", inputs, lambda out: _write(out, settings, data, unfinished))
    shutil.rmtree(unfinished, ignore_errors=True)
    return folder


def pair_scores(folder: Path) -> pd.DataFrame:
    from xaigate.explainers.abele.latent import LatentMap

    return LatentMap.load(folder / MODEL / LATENT).pairs


def scores(folder: Path) -> dict[str, float | None]:
    """As one flat list: `rmse`, `rmse/CLASS`, `forest_accuracy/FIRST SECOND` and so on."""
    metrics = read_json(folder / METRICS)
    found = {name: value for name, value in metrics.items() if not isinstance(value, str | dict)}
    found |= {f"{name}/{label}": value for label, own in metrics["classes"].items() for name, value in own.items()}
    for pair in pair_scores(folder).to_dict("records"):
        found |= {
            f"forest_{name}/{pair['first']} {pair['second']}": pair[name] for name in ("accuracy", "balanced_accuracy")
        }
    return {name: None if value is None else float(value) for name, value in found.items()}


def _write(folder: Path, settings: Settings, data: PreparedSet, unfinished: Path) -> None:
    from xaigate.explainers.abele.latent import latent_map
    from xaigate.models.autoencoder import Autoencoder
    from xaigate.training.autoencoder import train_autoencoder

    checkpoint = unfinished / "checkpoint.pt"
    train_autoencoder(
        data, settings.autoencoder, folder, seed=settings.seed, device=settings.device, checkpoint=checkpoint
    )
    latent = latent_map(Autoencoder.load(folder / MODEL, device=settings.device), data, settings.seed)
    latent.save(folder / MODEL / LATENT)
    (folder / LATENT_FIGURES).mkdir()
    for name, figure in latent.figures().items():
        figure.savefig(folder / LATENT_FIGURES / f"{name}.png")


def named_autoencoder(settings: Settings) -> Path | None:
    """The folder behind explainer.autoencoder, if that is set."""
    named = settings.explainer.instance.autoencoder if settings.explainer.uses_autoencoder else None
    if not named:
        return None
    if named.startswith(("models:/", "runs:/")):
        return _fetched(named, settings.workspace)
    from xaigate.models.autoencoder import read_description

    folder = Path(named).expanduser()
    folder = folder / MODEL if (folder / METRICS).is_file() else folder  # the step's own folder will do
    read_description(folder)
    return folder


def autoencoder_for(subject: Subject, data: PreparedSet | None) -> Path | None:
    """The one that the settings name; else the newest that was trained on the model's data, or else on `data`.

    The project is searched before the registry. Nothing is trained.
    """
    if named := named_autoencoder(subject.settings):
        return named
    trained_on, workspace = subject.bundle and subject.bundle.data, subject.settings.workspace
    marks = [_mark(trained_on.digest, trained_on.fold, trained_on.folds)] if trained_on else []
    marks += [_mark(data.digest, 0, 1)] if data and not (trained_on and trained_on.digest == data.digest) else []
    return next(filter(None, (_in_project(mark, workspace) or _in_registry(mark, workspace) for mark in marks)), None)


def with_autoencoder(settings: Settings, folder: Path) -> Settings:
    """With its ABELE explainer bound to a stored autoencoder. Any other explainer is left as it is."""
    method = settings.explainer
    if not method.uses_autoencoder:
        return settings
    return replace(settings, explainer=replace(method, options=method.options | {"autoencoder": str(folder)}))


def bound_settings(subject: Subject, data: PreparedSet | None, model: str) -> Settings:
    """The subject's settings, ready to explain with. `model` is the name under which the user knows it."""
    settings = subject.settings
    if not settings.explainer.uses_autoencoder:
        return settings
    if folder := autoencoder_for(subject, data):
        say(f"Using the autoencoder in {folder}.")
        return with_autoencoder(settings, folder)
    command = shlex.join(["xaigate", "autoencoder", model])
    raise BadInput(
        "ABELE needs an autoencoder, and none was trained on this model's data, in this project or in the registry. "
        f"Train one with: {command}\nOr name one with explainer.autoencoder=FOLDER or a models:/ URI."
        if subject.bundle and subject.bundle.data
        else "ABELE needs an autoencoder, and this model does not name the data that it was trained on. Train one on "
        f"images like them with: {command} data.root=DIR\nThen name it with explainer.autoencoder=URI."
    )


def training_data(folder: Path) -> str:
    """What the autoencoder in a step's folder was trained on."""
    inputs = read_json(folder / RECORD)["inputs"]
    return _mark(inputs["data"], *inputs["fold"])


def _mark(digest: str, fold: int, folds: int) -> str:
    """With the fold, since another fold's autoencoder has seen this one's test images."""
    return f"{digest}-{fold}-{folds}"


def _in_project(mark: str, workspace: Path) -> Path | None:
    records = [record for top in (workspace, DVC_FOLDER) for record in top.glob(f"autoencoder/[!.]*/{RECORD}")]
    matching = [record for record in records if training_data(record.parent) == mark]
    return max(matching, key=lambda record: record.stat().st_mtime).parent / MODEL if matching else None


def _in_registry(mark: str, workspace: Path) -> Path | None:
    from xaigate.tracking.autoencoders import newest_autoencoder
    from xaigate.tracking.store import connect

    uri = newest_autoencoder(connect(), mark)
    return _fetched(uri, workspace) if uri else None


def _fetched(uri: str, workspace: Path) -> Path:
    """A copy in the workspace, named by its digest."""
    from xaigate.models.autoencoder import read_description
    from xaigate.tracking.autoencoders import downloaded_autoencoder
    from xaigate.tracking.store import connect

    with downloaded_autoencoder(connect(), uri) as folder:
        kept = workspace / "models" / digest_of(read_description(folder))
        return produce(kept, partial(shutil.copytree, folder, dirs_exist_ok=True))
