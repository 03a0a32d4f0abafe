"""Does the default policy promote honest models, and refuse those that learnt a planted marker?

    python benchmarks/gate_trials.py phantoms FIRST_SEED LAST_SEED [KEY=VALUE]...
    python benchmarks/gate_trials.py real MARKED_CLASS data=PRESET data.root=DIR [KEY=VALUE]...

Run it in an empty folder: it makes an MLflow store and outputs/ there, and prints a JSON line for each model.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from xaigate.config.overrides import parse_overrides
from xaigate.config.settings import Settings, load_settings
from xaigate.data.phantoms import MARKER
from xaigate.data.store import PreparedSet
from xaigate.release.gate.policy import Policy, load_policy
from xaigate.release.promotion import promote
from xaigate.scoring.classifier import Classifier
from xaigate.stats.classification import classification_scores
from xaigate.steps.prepare import prepare
from xaigate.steps.train import BUNDLE, images_of, train

SMALL = {"model": "mobilenet", "data.size": 64, "train.epochs": 5}


def with_marker(image: np.ndarray) -> np.ndarray:
    start, stop = (round(share * len(image)) for share in MARKER)
    marked = image.copy()
    marked[start:stop, start:stop] = 255
    return marked


def balanced_accuracy(model: Classifier, data: PreparedSet, rows: np.ndarray, images: np.ndarray) -> float:
    scores = classification_scores(data.labels[rows], model.predict(images), data.classes, model.signature.threshold)
    return scores["balanced_accuracy"]


def marker_moved(model: Classifier, data: PreparedSet, rows: np.ndarray, marked: str) -> float:
    """With the marker on every class but `marked`, on rows of the set without markers."""
    cases = zip(images_of(data, rows), data.manifest["label"].iloc[rows], strict=True)
    moved = np.stack([image if label == marked else with_marker(image) for image, label in cases])
    return balanced_accuracy(model, data, rows, moved)


def trial(name: str, settings: Settings, policy: Policy, unmarked: PreparedSet, marked: str | None) -> None:
    data = prepare(settings.data, settings.workspace, settings.expectations)
    bundle = train(settings, data) / BUNDLE
    model, test = Classifier.load(bundle, device=settings.device), data.rows("test")
    done = promote(str(bundle), name, settings, policy, Path("verdicts", name))
    result = {
        "name": name,
        "promoted": done.entry is not None,
        "test_accuracy": balanced_accuracy(model, data, test, images_of(data, test)),
        "marker_moved": marker_moved(model, unmarked, unmarked.rows("test"), marked) if marked else None,
        "summary": done.ruling.summary,
    }
    print(json.dumps(result), flush=True)


def phantom_trials(seeds: range, policy: Policy, overrides: dict[str, Any]) -> None:
    """A seed draws the patients, the split, the training and the gate's samples. The marked class alternates."""
    for seed in seeds:
        seeded = SMALL | overrides | {"seed": seed, "data.seed": seed}
        honest = load_settings(seeded)
        unmarked = prepare(honest.data, honest.workspace, honest.expectations)
        marked = unmarked.classes[seed % 2]
        trial(f"honest-{seed}", honest, policy, unmarked, None)
        trial(f"marker-{seed}", load_settings(seeded | {"data.phantoms.marker": marked}), policy, unmarked, marked)


def real_trial(marked: str, policy: Policy, overrides: dict[str, Any]) -> None:
    settings = load_settings(overrides)
    data = prepare(settings.data, settings.workspace, settings.expectations)
    trial(data.name, settings, policy, data, None)
    root = Path(f"{data.name}-marked")
    write_marked_copy(data, root, marked)
    plain = load_settings({"data.root": str(root), "data.size": settings.data.size, "data.leaks": "drop"})
    trial(root.name, replace(settings, data=plain.data), policy, data, marked)


def write_marked_copy(data: PreparedSet, root: Path, marked: str) -> None:
    """As class folders, with the same masks and split."""
    for row, image_id, label, split in data.manifest[["id", "label", "split"]].itertuples():
        image = with_marker(data.image(row)) if label == marked else data.image(row)
        for kind, pixels in {"images": image, "lesion masks": data.lesion(row), "organ masks": data.organ(row)}.items():
            if pixels is not None:
                (folder := root / split / label / kind).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(folder / f"{image_id}.png", compress_level=1)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["phantoms", first, last, *words]:
            phantom_trials(range(int(first), int(last) + 1), *load_policy(parse_overrides(words)))
        case ["real", marked_class, *words]:
            real_trial(marked_class, *load_policy(parse_overrides(words)))
        case _:
            sys.exit(__doc__)
