"""The stage graph of every study, written once: `xaigate run` walks it and dvc.yaml is generated from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from xaigate.config.study import AXES, Study

TRAINING_AXES = ("model", "aug", "seed", "fold")


@dataclass(frozen=True)
class Step:
    axes: tuple[str, ...]  # it runs once for each combination of these
    needs: tuple[str, ...]


GRAPH = {
    "prepare": Step((), ()),
    "train": Step(TRAINING_AXES, ("prepare",)),
    "autoencoder": Step(("fold",), ("prepare",)),  # one for each fold, so that none has seen its test images
    "explain": Step(AXES, ("prepare", "train", "autoencoder")),
    "evaluate": Step(AXES, ("prepare", "train", "autoencoder", "explain")),
    "compare": Step((), ("prepare", "train", "autoencoder", "explain", "evaluate")),
}


@dataclass(frozen=True)
class Stage:
    step: str
    cell: Mapping[str, Any]

    @property
    def name(self) -> str:
        """Also its folder under DVC, such as train/resnet18-mixup-0-0."""
        return "/".join(filter(None, [self.step, "-".join(str(self.cell[axis]) for axis in GRAPH[self.step].axes)]))


def stages(study: Study, step: str, fixed: Mapping[str, Any] | None = None) -> list[Stage]:
    """A step's stages that agree with the axes in `fixed`. There is an autoencoder only for explainers that need it."""
    values, axes = study.axes | {axis: [value] for axis, value in (fixed or {}).items()}, GRAPH[step].axes
    if step == "autoencoder" and set(study.autoencoded).isdisjoint(values["explainer"]):
        return []
    return [Stage(step, dict(zip(axes, cell, strict=True))) for cell in product(*(values[axis] for axis in axes))]


def needs(study: Study, stage: Stage) -> list[Stage]:
    return [earlier for step in GRAPH[stage.step].needs for earlier in stages(study, step, stage.cell)]


def in_order(study: Study) -> list[Stage]:
    """Each model is explained as soon as it is trained, so that results arrive steadily."""
    cells = {
        stage.name: stage
        for model in stages(study, "train")
        for step in GRAPH
        if GRAPH[step].axes
        for stage in stages(study, step, model.cell)
    }
    return [*stages(study, "prepare"), *cells.values(), *stages(study, "compare")]
