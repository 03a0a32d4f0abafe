"""What a study's report shows of its autoencoders, and of explanations by rules and exemplars."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from xaigate.reports.study_results import AutoencoderResults, RuleCase
from xaigate.steps import autoencoder
from xaigate.steps.cases import choose_rows
from xaigate.steps.folders import read_json
from xaigate.steps.graph import Stage, stages
from xaigate.steps.rules import read_rules, sheet_path
from xaigate.steps.study import Progress
from xaigate.steps.train import images_of

PICTURED_CASES = 8  # of each arm and explainer
MOST_RECONSTRUCTED, IMAGES_AT_ONCE = 1000, 50


def autoencoder_results(progress: Progress) -> list[AutoencoderResults]:
    pixels = progress.study.settings().tracking.images
    return [
        AutoencoderResults(
            stage.cell["fold"],
            read_json(folder / autoencoder.METRICS),
            autoencoder.pair_scores(folder),
            _pictures(folder / autoencoder.LATENT_FIGURES),
            _pictures(folder / autoencoder.PICTURES) if pixels else {},
        )
        for stage in stages(progress.study, "autoencoder")
        if (folder := progress.folders.get(stage.name))
    ]


def rule_cases(progress: Progress) -> list[RuleCase]:
    """Every explanation that has a rule. The first few of each arm's first replicate are shown."""
    study, cases = progress.study, []
    for stage in _evaluated(progress):
        folder = progress.folder("explain", stage)
        first = (stage.cell["seed"], stage.cell["fold"]) == (study.seeds[0], 0)
        pixels = study.settings().tracking.images
        for position, (image, summary) in enumerate(read_rules(folder).items()):
            shown, sheet = first and position < PICTURED_CASES, sheet_path(folder, image)
            picture = _picture(sheet) if shown and pixels and sheet.exists() else None
            cases.append(RuleCase(study.arm_name(stage.cell), stage.cell["explainer"], image, summary, shown, picture))
    return cases


def classes_kept(progress: Progress) -> pd.DataFrame:
    """For each model and test image, whether its reconstruction gets the class that the model gives the image."""
    done: dict[tuple[Path, str], pd.DataFrame] = {}
    for stage in _evaluated(progress):
        explainer = progress.settings(stage).explainer
        if (
            explainer.uses_autoencoder
            and (key := (progress.folder("train", stage), explainer.instance.autoencoder)) not in done
        ):
            done[key] = _kept(progress, stage).assign(arm=progress.study.arm_name(stage.cell), **stage.cell)
    return pd.concat(done.values(), ignore_index=True) if done else pd.DataFrame()


def _kept(progress: Progress, stage: Stage) -> pd.DataFrame:
    from xaigate.models.autoencoder import Autoencoder

    settings, model = progress.settings(stage), progress.subject(stage).classifier
    coder, data = (
        Autoencoder.load(settings.explainer.instance.autoencoder, device=settings.device),
        progress.data(settings),
    )
    rows, kept = choose_rows(data, "test", MOST_RECONSTRUCTED, settings.evaluate.seed), []
    for start in range(0, len(rows), IMAGES_AT_ONCE):
        images = images_of(data, rows[start : start + IMAGES_AT_ONCE])
        kept.append(model.classify(coder.decode(coder.encode(images), model.size)) == model.classify(images))
    table = data.manifest.iloc[rows][["id", "group"]].rename(columns={"id": "image"})
    return table.assign(label=data.labels[rows], kept=np.concatenate(kept))


def _evaluated(progress: Progress) -> list[Stage]:
    return [stage for stage in stages(progress.study, "evaluate") if stage.name in progress.folders]


def _pictures(folder: Path) -> dict[str, np.ndarray]:
    """By the end of their names, which keeps a stage's together."""
    paths = sorted(folder.glob("*.png"), key=lambda path: path.stem.split("_")[::-1])
    return {path.stem: _picture(path) for path in paths}


def _picture(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))
