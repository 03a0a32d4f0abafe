"""What the stages of dvc.yaml run: the same steps, with inputs and outputs at the fixed paths that DVC tracks."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from xaigate.config.files import read_mapping
from xaigate.config.overrides import parse_overrides
from xaigate.config.study import Study, load_study
from xaigate.errors import require, unknown
from xaigate.steps import prepare
from xaigate.steps.autoencoder import autoencoder_inputs, named_autoencoder, with_autoencoder
from xaigate.steps.compare import compare, compare_inputs
from xaigate.steps.dvc_file import DVC_FILE, PLAN, output_of, pipeline, plan_of, plugin_deps
from xaigate.steps.evaluate import evaluate_inputs
from xaigate.steps.explain import explain_inputs
from xaigate.steps.folders import code_digest, copy_whole, files_digest, fingerprint_of, read_json, write_json
from xaigate.steps.graph import Stage, in_order, needs
from xaigate.steps.preflight import check_study
from xaigate.steps.study import Progress
from xaigate.steps.train import train_inputs
from xaigate.tracking.runs import Tracker

COMMAND = PLAN / "command.json"


def write_plan(words: Sequence[str]) -> None:
    study = _study(words)
    check_study(study)
    written, wanted = read_mapping(DVC_FILE)["stages"], pipeline(study, words)["stages"]
    require(
        all(
            written.get(name, {}).get(part) == wanted[name].get(part)
            for name in wanted.keys() - {"plan"}
            for part in ("matrix", "deps")
        ),
        f"The study's arms or data folder are no longer those in dvc.yaml. Run: xaigate dvc {shlex.join(words)}",
    )
    require(
        set(plugin_deps(study)) <= set(written["plan"]["deps"]),
        f"The study runs code of yours that dvc.yaml does not watch. Run: xaigate dvc {shlex.join(words)}",
    )
    for stage in in_order(study):
        plan_of(stage).parent.mkdir(parents=True, exist_ok=True)
        write_json(plan_of(stage), _deciding(study, stage))
    write_json(COMMAND, words)


def run_stage(name: str) -> None:
    require(COMMAND.exists(), "There is no plan yet. Run: dvc repro plan")
    study = _study(read_json(COMMAND))
    planned = {stage.name: stage for stage in in_order(study)}
    if name not in planned:
        raise unknown("stage", name, planned)
    stage = planned[name]
    inputs = {earlier.name: output_of(earlier) for earlier in needs(study, stage)}
    for earlier in inputs.keys() - {"prepare"}:
        fingerprint_of(inputs[earlier])  # refuses a newer format
    progress = Progress(study, Tracker(study.settings().tracking), inputs)
    folder = compare(progress).folder if stage.step == "compare" else progress.run(stage)
    progress.record(stage)
    copy_whole(folder, output_of(stage))


def _study(words: Sequence[str]) -> Study:
    return load_study(words[0], parse_overrides(words[1:]))


def _deciding(study: Study, stage: Stage) -> dict[str, Any]:
    settings = study.settings(stage.cell)
    if stage.step == "prepare":
        code = code_digest(prepare.SOURCES, prepare.LIBRARIES)
        return {"data": asdict(settings.data), "expectations": files_digest([settings.expectations]), "code": code}
    if stage.step == "compare":
        return compare_inputs(study)
    if stage.step in ("train", "autoencoder"):
        return {"train": train_inputs, "autoencoder": autoencoder_inputs}[stage.step](settings)
    if named := named_autoencoder(settings):
        settings = with_autoencoder(settings, named)
    return {"explain": explain_inputs, "evaluate": evaluate_inputs}[stage.step](settings)
