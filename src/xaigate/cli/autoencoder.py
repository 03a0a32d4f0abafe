"""The command that trains ABELE's autoencoder."""

import shlex
from dataclasses import replace
from typing import Annotated

import typer

from xaigate.cli.arguments import Json, split_words
from xaigate.cli.output import number, show, table
from xaigate.errors import require

ERRORS = ("rmse", "rmse_thumbnail", "rmse_pca")


def autoencoder(
    words: Annotated[list[str] | None, typer.Argument(metavar="[MODEL] [KEY=VALUE]...")] = None, json: Json = False
) -> None:
    """Train and register the autoencoder that ABELE needs: on MODEL's data, or on the data that the settings name."""
    from xaigate.config.settings import load_settings

    models, overrides = split_words(words)
    require(len(models) <= 1, f"Expected at most one model and then key=value settings, not {' '.join(models)}.")
    settings = load_settings(overrides)
    from xaigate.scoring.device import torch_device
    from xaigate.steps import autoencoder as step
    from xaigate.steps.folders import read_json
    from xaigate.steps.prepare import prepare
    from xaigate.steps.record import record_autoencoder
    from xaigate.steps.subject import data_for, open_subject
    from xaigate.tracking.runs import Tracker

    torch_device(settings.device)
    tracker = Tracker(settings.tracking, opened_for="autoencoder")
    if models:
        subject = open_subject(models[0], settings)
        data = data_for(subject)
        if subject.bundle and (own := subject.bundle.data) and own.digest == data.digest:
            settings = replace(settings, train=replace(settings.train, fold=own.fold, folds=own.folds))
    else:
        data = prepare(settings.data, settings.workspace, settings.expectations)
    folder = step.train(settings, data)
    version = record_autoencoder(tracker, settings, data, folder)
    metrics = read_json(folder / step.METRICS)
    rows = [*metrics["classes"].items(), ("all", metrics)]
    named = shlex.quote(models[0]) if models else "MODEL"
    show(
        {"run_id": version.run_id, "model": version.uri, "metrics": step.scores(folder), "folder": folder.resolve()},
        json,
        table(
            ["class", f"{metrics['split']} images", "RMSE", "7×7 thumbnail", "PCA"],
            ([name, own["images"], *(number(own[error], 4) for error in ERRORS)] for name, own in rows),
        ),
        f"Diversity of samples: {number(metrics['diversity'], 2)} (1 is as varied as the data, 0 is collapse)",
        f"Reconstructions and samples: {folder / step.PICTURES}",
        f"Latent map: {folder / step.LATENT_FIGURES}",
        f"Autoencoder: {version.uri}",
        f"Next: xaigate explain {named} explainer=abele explainer.autoencoder={version.uri}",
    )


COMMANDS = (autoencoder,)
