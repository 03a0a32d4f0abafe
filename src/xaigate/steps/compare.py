"""The compare step: a study's finished cells in; its report, and the best model as `candidate`, out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from xaigate.config.study import Study
from xaigate.config.typed import flatten
from xaigate.errors import Refused
from xaigate.metrics.registry import load_metrics
from xaigate.steps import evaluate, train
from xaigate.steps.explain import unrefined
from xaigate.steps.folders import code_digest, fingerprint_of, read_json, run_step, write_json
from xaigate.steps.graph import Stage, stages
from xaigate.steps.study import Progress
from xaigate.tracking.registry import set_alias
from xaigate.tracking.store import recording

SOURCES = (
    "reports/*.py",
    "reports/templates/*",
    "plots/*.py",
    "stats/*.py",
    *(f"steps/{name}.py" for name in ("compare", "exhibits", "gallery", "rules")),
)
REPORT, FINDINGS, METRICS = "report.html", "findings.json", "metrics.json"
RECORDED = ("train", "autoencoder", "evaluate")
CANDIDATE = "candidate"
RULE = "the arm with the highest mean balanced accuracy on validation data, and its best run; ties go to the lower loss"


@dataclass(frozen=True)
class Comparison:
    folder: Path
    best: str  # the candidate's URI


def compare_inputs(study: Study) -> dict[str, Any]:
    return {"study": study.name, "images": study.settings().tracking.images, "code": code_digest(SOURCES, ())}


def compare(progress: Progress) -> Comparison:
    study, tracker = progress.study, progress.tracker
    if not _finished(progress, "train"):
        raise Refused(
            "No model was trained:\n" + "\n".join(f"{name}: {why}" for name, why in progress.failures.items())
        )
    done = {stage.name: fingerprint_of(progress.folders[stage.name]) for stage in _finished(progress, *RECORDED)}
    best = _best(progress)
    inputs = compare_inputs(study) | {"cells": list(done.items()), "failures": progress.failures}
    folder = run_step(study.settings().workspace, "compare", inputs, lambda out: _write(out, progress, best))

    # A store may lack runs whose folders came from DVC's cache, or were finished while it was down.
    versions = {stage.name: progress.record(stage) for stage in _finished(progress, *RECORDED)}
    candidate = versions[best.name]
    assert candidate is not None
    set_alias(tracker.client, candidate, CANDIDATE)
    marks = {"compare": fingerprint_of(folder)}
    with recording():
        if not tracker.find("compare", marks):
            with tracker.fill("compare", f"report: {study.name}", marks) as run:
                run.data(progress.prepared.name, progress.prepared.digest)
                run.tags({"xaigate.candidate": candidate.uri})
                run.files(*sorted(folder.iterdir()))
    return Comparison(folder, candidate.uri)


def _finished(progress: Progress, *steps: str) -> list[Stage]:
    return [stage for step in steps for stage in stages(progress.study, step) if stage.name in progress.folders]


def _gather(progress: Progress, step: str, read: Callable[[Path], pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """One table from a file of every finished stage; `columns` are for when there is none."""
    tables = [
        read(progress.folders[stage.name]).assign(arm=progress.study.arm_name(stage.cell), **stage.cell)
        for stage in _finished(progress, step)
    ]
    if not tables:
        return pd.DataFrame(columns=["arm", "seed", "fold", "explainer", *columns])
    return pd.concat(tables, ignore_index=True).drop(columns=["model", "aug"])


def _best(progress: Progress) -> Stage:
    """By RULE. The test split plays no part."""

    def on_validation(folder: Path) -> pd.DataFrame:
        metrics = read_json(folder / train.METRICS)
        loss = pd.read_csv(folder / train.CURVES, index_col="epoch")["val_loss"][metrics["kept_epoch"]]
        return pd.DataFrame([{"error": 1 - metrics["val"]["balanced_accuracy"], "loss": loss}])

    runs, order = _gather(progress, "train", on_validation, []), ["error", "loss"]
    arm = runs.groupby("arm", sort=False)[order].mean().sort_values(order).index[0]
    return _finished(progress, "train")[runs[runs["arm"] == arm].sort_values(order).index[0]]


def _write(folder: Path, progress: Progress, best: Stage) -> None:
    from xaigate.reports.study import write_study_report
    from xaigate.reports.study_results import StudyResults
    from xaigate.steps import exhibits
    from xaigate.steps.gallery import Gallery

    def verdict(evaluated: Path) -> pd.DataFrame:
        return pd.DataFrame({"status": [read_json(evaluated / evaluate.SUMMARY)["sanity"]]})

    study, data = progress.study, progress.prepared
    score_columns = ["image", "group", "label", "metric", "value", "chance", "reason"]
    scores = _gather(progress, "evaluate", lambda done: pd.read_parquet(done / evaluate.SCORES), score_columns)
    metrics, refined = load_metrics(study.settings().evaluate.metrics), _refined_explainers(study)
    gallery = Gallery(progress, refined) if study.settings().tracking.images else None
    fold = f", fold {best.cell['fold']}" if len(study.axes["fold"]) > 1 else ""
    results = StudyResults(
        name=study.name,
        data_name=data.name,
        data_digest=data.digest,
        classes=data.classes,
        arms=tuple(dict.fromkeys(study.arm_name(stage.cell) for stage in stages(study, "train"))),
        predictions=_gather(progress, "train", lambda done: pd.read_parquet(done / train.PREDICTIONS), []),
        curves=_gather(progress, "train", lambda done: pd.read_csv(done / train.CURVES), []),
        scores=scores,
        sanity=_gather(progress, "evaluate", verdict, ["status"]).dropna(),
        scales={scale.name: scale for metric in metrics for scale in metric.scales},
        refined=refined,
        mean_maps=gallery.mean_maps() if gallery else {},
        refinements=gallery.refinements() if gallery else [],
        gallery=gallery.cases(scores) if gallery else [],
        strips=gallery.strips() if gallery else {},
        lime_panels=gallery.lime_panels() if gallery else [],
        augmented=gallery.augmented() if gallery else {},
        rule_cases=exhibits.rule_cases(progress),
        autoencoders=exhibits.autoencoder_results(progress),
        kept=exhibits.classes_kept(progress),
        candidate=f"The candidate is {study.arm_name(best.cell)} (seed {best.cell['seed']}{fold}): {RULE}.",
        failures=progress.failures,
        settings=_shown_settings(progress),
    )
    findings = write_study_report(results, folder)
    summary = findings.summary.to_dict("records")
    write_json(
        folder / FINDINGS, {"answer": findings.answer, "summary": summary, "sanity": results.sanity.to_dict("records")}
    )
    means: dict[str, dict[str, float]] = {}
    for row in summary:
        if row["metric"] in ("balanced_accuracy", "f1", "fidelity", "overlap", "lesion_lift", "deletion_auc"):
            means.setdefault(row["arm"], {})["_".join(filter(None, [row["explainer"], row["metric"]]))] = row["mean"]
    write_json(folder / METRICS, means)


def _refined_explainers(study: Study) -> dict[str, str]:
    """Each refined explainer whose plain one is in the study too, with that one's name."""
    cells = {name: study.settings({"explainer": name}) for name in study.arms["explainer"]}
    return {
        name: other
        for name, settings in cells.items()
        for other, plain in cells.items()
        if settings.explainer.instance.refined and unrefined(settings).explainer.instance == plain.explainer.instance
        if other != name
    }


def _shown_settings(progress: Progress) -> dict[str, str]:
    study = progress.study
    settings = study.settings()
    groups = ["train", *(["autoencoder"] if study.autoencoded else []), "evaluate", "sanity"]
    shown = flatten({"data": progress.prepared.preprocessing.to_json(), "seeds": list(study.seeds)})
    shown |= flatten({name: vars(getattr(settings, name)) for name in groups})
    del shown["train.fold"]
    for axis, arms in study.arms.items():
        for arm in arms:
            of_arm = study.settings({axis: arm})
            options = train.train_inputs(of_arm)["model"] if axis == "model" else getattr(of_arm, axis).options
            shown[f"{axis} {arm}"] = ", ".join(f"{key}={value}" for key, value in options.items())
    return {key: str(value) for key, value in shown.items()}
