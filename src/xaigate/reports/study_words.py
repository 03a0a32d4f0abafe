"""How the study report names scores and writes numbers."""

import math
import re
from collections.abc import Iterable

SCORE_NAMES = {
    "f1": "F1",
    "npv": "NPV",
    "auc": "AUC",
    "auc_above_80_sensitivity": "AUC above 80% sensitivity",
    "auc80": "AUC80",
    "one_vs_rest_accuracy": "one-vs-rest accuracy",
    "answered_accuracy": "accuracy of the answers",
    "answered_balanced_accuracy": "balanced accuracy of the answers",
    "fidelity_heldout": "held-out fidelity",
    "overlap_centre": "centre prior's overlap",
    "deletion_auc": "deletion AUC",
    "insertion_auc": "insertion AUC",
    "lesion_iou": "lesion IoU",
    "organ_iou": "organ IoU",
}
EXPLAINER_NAMES = {"lime": "LIME", "shap": "SHAP", "refined_lime": "refined LIME", "abele": "ABELE", "lore": "LORE"}
ABSENT = "–"


def explainer_name(explainer: str) -> str:
    return EXPLAINER_NAMES.get(explainer, explainer)


def score_name(metric: str, explainer: str = "") -> str:
    """Such as "balanced accuracy" or "LIME overlap"."""
    words = re.sub(r"_top(\d+)$", r", top \1", metric).replace("_", " ")
    return f"{explainer_name(explainer)} {SCORE_NAMES.get(metric, words)}".strip()


def score_title(metric: str, explainer: str = "") -> str:
    name = score_name(metric, explainer)
    return name if explainer else name[:1].upper() + name[1:]


def number(value: float, *, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''}z.3f}".replace("-", "−") if math.isfinite(value) else ABSENT


def interval(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}" if math.isfinite(low + high) else "no interval"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p)


def listing(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def quoted(*arms: str) -> str:
    """Arms in a sentence, where a bare "none" or "trivial" would read as an ordinary word."""
    return listing(f"'{arm}'" for arm in arms)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
