"""Commands for one step at a time."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from xaigate.cli.arguments import Json, Model, Words, settings_of, split_words
from xaigate.cli.output import interval, show, table


def prepare(words: Words = None, json: Json = False) -> None:
    """Read and validate a data set: data.root=DIR, or the generated phantoms."""
    settings = settings_of(words)
    from xaigate.steps import prepare as step

    data = step.prepare(settings.data, settings.workspace, settings.expectations)
    if "MLFLOW_RUN_ID" in os.environ:
        from xaigate.steps.record import record_data
        from xaigate.tracking.runs import Tracker

        record_data(Tracker(settings.tracking, opened_for="prepare"), data)
    manifest, sources = data.manifest, step.sources_path(settings.workspace, data)
    result = {
        "images": len(manifest),
        "classes": {name: int((manifest["label"] == name).sum()) for name in data.classes},
        "lesion_masks": int(manifest["has_lesion"].sum()),
        "organ_masks": int(manifest["has_organ"].sum()),
        "groups": int(manifest["group"].nunique()),
        "digest": data.digest,
        "folder": data.folder.resolve(),
        "manifest": data.manifest_path.resolve(),
        "sources": sources.resolve() if sources.exists() else None,
        "report": data.report.resolve(),
    }
    counts = manifest.groupby(["label", "split"]).size().unstack(fill_value=0)
    show(
        result,
        json,
        table(
            ["class", "train", "val", "test"],
            counts.reindex(columns=["train", "val", "test"], fill_value=0).itertuples(),
        ),
        "{images} images in {groups} groups, {lesion_masks} lesion masks, {organ_masks} organ masks".format(**result),
        f"Report: {data.report}",
    )


def train(words: Words = None, json: Json = False) -> None:
    """Train one model, export it to ONNX and register it."""
    settings = settings_of(words)
    from xaigate.steps.preflight import check_training

    check_training(settings)
    from xaigate.steps import train as step
    from xaigate.steps.folders import read_json
    from xaigate.steps.prepare import prepare
    from xaigate.steps.record import record_training
    from xaigate.tracking.runs import Tracker

    tracker = Tracker(settings.tracking, opened_for="train")
    data = prepare(settings.data, settings.workspace, settings.expectations)
    folder = step.train(settings, data)
    version = record_training(tracker, settings, data, folder)
    scores = read_json(folder / step.METRICS)
    metrics = {f"{split}_{name}": value for split in ("test", "val") for name, value in scores[split].items()}
    shown = ["balanced_accuracy", "accuracy", "f1", "auc", *(f"recall/{name}" for name in data.classes)]
    shown += ["coverage", "answered_accuracy"] if settings.train.unknown_share else []
    show(
        {
            "run_id": version.run_id,
            "model": version.uri,
            "metrics": metrics,
            "unknown_below": scores["unknown_below"],
            "bundle": (folder / step.BUNDLE).resolve(),
        },
        json,
        table(["score", "validation", "test"], ([name, scores["val"][name], scores["test"][name]] for name in shown)),
        f"Model: {version.uri}",
        f"Next: xaigate evaluate {version.uri}",
    )


def explain(
    model: Model,
    words: Annotated[list[str] | None, typer.Argument(metavar="[IMAGE|DIR]... [KEY=VALUE]...")] = None,
    json: Json = False,
) -> None:
    """Explain the predicted class of image files or, given none, the true class of test images."""
    from xaigate.config.settings import load_settings
    from xaigate.steps.preflight import check_explaining

    paths, overrides = split_words(words)
    settings = load_settings(overrides)
    check_explaining(settings)
    import pandas as pd

    from xaigate.steps import explain as step
    from xaigate.steps.autoencoder import bound_settings
    from xaigate.steps.folders import read_json
    from xaigate.steps.rules import read_rules, sheet_path
    from xaigate.steps.subject import data_for, open_subject

    subject = open_subject(model, settings)
    run_id = None
    if paths:
        from xaigate.data.layout.inventory import image_files

        files = image_files([Path(path) for path in paths])
        folder, ids = step.explain_files(bound_settings(subject, None, model), subject, files)
        images = pd.DataFrame({"source": files, "image": ids}).merge(pd.read_parquet(folder / step.INDEX))
    else:
        from xaigate.steps.record import record_explanations
        from xaigate.tracking.runs import Tracker

        tracker = Tracker(settings.tracking, opened_for="explain")
        data = data_for(subject)
        settings = bound_settings(subject, data, model)
        folder = step.explain(settings, subject, data)
        run_id = record_explanations(tracker, settings, subject, data, folder, None)
        images = pd.read_parquet(folder / step.INDEX)
    images["overlay"] = [step.overlay_path(folder, image) for image in images["image"]]
    images["map"] = [step.map_path(folder, image) for image in images["image"]]
    records, rules = images.to_dict("records"), read_rules(folder)
    for record in records if rules else ():
        sheet = sheet_path(folder, record["image"])
        record |= {"explanation": rules[record["image"]]} | ({"sheet": sheet} if sheet.exists() else {})
    name, answers = "source" if paths else "image", ["answer"] if (images["answer"] != images["class"]).any() else []
    columns = [name, "class", "probability", *answers, "overlay"]
    show(
        {"images": records, "folder": folder, "run_id": run_id, **read_json(folder / step.RUNTIME)},
        json,
        table(columns, images[columns].itertuples(index=False)),
        *(_rule_in_words(record[name], record) for record in records if rules),
        f"Raw maps: {folder / step.MAPS}",
    )


def _rule_in_words(name: str, record: dict[Any, Any]) -> str:
    found = record["explanation"]
    lines = [
        f"Rule: {found['rule']}",
        *(f"Counter-rule: {rule}" for rule in found["counter_rules"]),
        "Neighbours: " + ", ".join(f"{count} {label}" for label, count in found["neighbourhood"].items()),
        *([f"Exemplars and counter-exemplars: {record['sheet']}"] if "sheet" in record else []),
        *found["notes"],
    ]
    return "\n  ".join([str(name), *lines]) + "\n"


def evaluate(model: Model, words: Words = None, json: Json = False) -> None:
    """Score a model's explanations: fidelity, localisation, deletion and insertion, and the sanity check."""
    settings = settings_of(words)
    from xaigate.steps.preflight import check_explaining

    check_explaining(settings)
    from xaigate.steps import evaluate as step
    from xaigate.steps.autoencoder import bound_settings
    from xaigate.steps.explain import RUNTIME, explain
    from xaigate.steps.folders import read_json
    from xaigate.steps.record import record_explanations
    from xaigate.steps.subject import data_for, open_subject
    from xaigate.tracking.runs import Tracker

    tracker = Tracker(settings.tracking, opened_for="evaluate")
    subject = open_subject(model, settings)
    data = data_for(subject)
    settings = bound_settings(subject, data, model)
    explained = explain(settings, subject, data)
    folder = step.evaluate(settings, subject, data, explained)
    run_id = record_explanations(tracker, settings, subject, data, explained, folder)
    summary = read_json(folder / step.SUMMARY)
    rows = (
        [
            name,
            interval(found),
            found["chance"],
            found["n"],
            "; ".join(f"{n} {why}" for why, n in found["missing"].items()),
        ]
        for name, found in summary["metrics"].items()
    )
    show(
        summary | {"run_id": run_id, "scores": (folder / step.SCORES).resolve(), **read_json(explained / RUNTIME)},
        json,
        table(["score", "mean (95% interval)", "chance", "images", "left out"], rows),
        f"Sanity check: {summary['sanity'] or 'not run'}",
        f"Overlays: {explained / 'overlays'}",
        f"Mean map of each class: {folder / step.MEAN_MAPS}",
    )


COMMANDS = (prepare, train, explain, evaluate)
