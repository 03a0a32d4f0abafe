"""A study as a DVC pipeline, generated from the stage graph.

A first stage, `plan`, writes one small file for each later stage with all that decides its result. Later stages
depend on their own file only, so a changed setting reruns just the cells that it touches.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from xaigate.config.study import Study
from xaigate.steps.graph import GRAPH, Stage, needs, stages

DVC_FILE = Path("dvc.yaml")
DVC_FOLDER = Path("outputs/dvc")
PLAN = DVC_FOLDER / "plan"
HEADER = "# Written by `xaigate dvc STUDY [key=value ...]`. Change settings in the study's file or in conf/.\n"


def output_of(stage: Stage) -> Path:
    return DVC_FOLDER / stage.name


def plan_of(stage: Stage) -> Path:
    return PLAN / f"{stage.name}.json"


def write_pipeline(study: Study, words: Sequence[str]) -> None:
    DVC_FILE.write_text(HEADER + yaml.safe_dump(pipeline(study, words), sort_keys=False, width=120), encoding="utf-8")


def pipeline(study: Study, words: Sequence[str]) -> dict[str, Any]:
    """`words` are the study's name and overrides, as typed."""
    plan: dict[str, Any] = {
        "cmd": _literal(shlex.join(["xaigate", "stage", "plan", *words])),
        "deps": [
            folder for folder in ("conf", "src/xaigate", "constraints.txt", "requirements.txt") if Path(folder).exists()
        ],
        "outs": [{PLAN.as_posix(): {"cache": False}}],
    }
    if study.file.resolve().is_relative_to(Path.cwd()):
        plan["params"] = [{study.file.resolve().relative_to(Path.cwd()).as_posix(): None}]
    else:
        plan["deps"].append(_literal(study.file.as_posix()))
    plan["deps"] += plugin_deps(study)
    entries = {"plan": plan}
    for name, step in GRAPH.items():
        if not stages(study, name):
            continue
        matrix = {axis: study.axes[axis] for axis in step.axes}
        # All cells of a matrix have the same dependencies, so an explainer that needs the autoencoder stands apart.
        apart = study.autoencoded if "explainer" in matrix else []
        if apart:
            matrix["explainer"] = [explainer for explainer in matrix["explainer"] if explainer not in apart]
        if all(matrix.values()):
            entries[name] = _entry(study, name, matrix, {})
        for explainer in apart:
            others = {axis: list(values) for axis, values in matrix.items() if axis != "explainer"}
            entries[f"{name}_{explainer.replace('.', '_')}"] = _entry(study, name, others, {"explainer": explainer})
    data = study.settings().data
    entries["prepare"]["deps"] += [_literal(str(Path(raw).expanduser())) for raw in (data.root, data.prepared) if raw]
    curves = [(output_of(stage) / "curves.csv").as_posix() for stage in stages(study, "train")]
    return {
        "stages": entries,
        "metrics": [(DVC_FOLDER / "compare/metrics.json").as_posix()],
        "plots": [{y: {"x": "epoch", "y": dict.fromkeys(curves, y)}} for y in ("val_loss", "val_balanced_accuracy")],
    }


def _entry(study: Study, step: str, matrix: dict[str, list[Any]], fixed: dict[str, str]) -> dict[str, Any]:
    stage = Stage(step, {axis: f"${{item.{axis}}}" for axis in matrix} | fixed)
    return ({"matrix": matrix} if matrix else {}) | {
        "cmd": f"xaigate stage {stage.name}",
        "deps": [path.as_posix() for path in (plan_of(stage), *map(output_of, needs(study, stage)))],
        "outs": [output_of(stage).as_posix()],
    }


def plugin_deps(study: Study) -> list[str]:
    """Files in the project only: a path into one machine's environment would break every other clone."""
    inside = (
        file for file in study.plugin_files if file.is_relative_to(Path.cwd()) and "site-packages" not in file.parts
    )
    return [_literal(file.relative_to(Path.cwd()).as_posix()) for file in inside]


def _literal(text: str) -> str:
    return text.replace("${", r"\${")
