"""The rules, notes and sheets of exemplars that ABELE and LORE leave beside their maps."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaigate.steps.explain import INDEX, map_path
from xaigate.steps.folders import read_json

Rules = dict[str, dict[str, Any]]  # an explanation's summary, by image id


def read_rules(explained: Path) -> Rules:
    """Empty for an explainer that gives a map alone."""
    paths = {
        image: map_path(explained, image).with_suffix(".json") for image in pd.read_parquet(explained / INDEX)["image"]
    }
    return {image: read_json(path) for image, path in paths.items() if path.exists()}


def sheet_path(explained: Path, image_id: str) -> Path:
    return map_path(explained, image_id).with_suffix(".png")


def rule_scores(rules: Rules) -> dict[str, float]:
    """The share of the explanations that have each part, and the mean fidelity of their trees."""
    parts = {
        "keeps_class": "keeps_class",
        "with_exemplars": "exemplars",
        "with_counter_exemplars": "counter_classes",
        "with_counter_rules": "counter_rules",
    }
    found = {name: [bool(each[key]) for each in rules.values() if key in each] for name, key in parts.items()}
    for key in ("fidelity", "fidelity_heldout", "fidelity_heldout_chance"):
        found[f"tree_{key}"] = [each[key] for each in rules.values() if each[key] is not None]
    return {name: float(np.mean(has)) for name, has in found.items() if has}
