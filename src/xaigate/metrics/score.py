"""Per-image rows are the truth; means and intervals derive from them."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from xaigate.stats.intervals import Bounds, estimate_mean

NOT_ANNOTATED, BLANK, NOTHING_FOR = "not annotated", "the map is blank", "no region speaks for the class"
NOT_EVIDENCE = "the map's sign does not mean for or against"


@dataclass(frozen=True)
class Score:
    metric: str
    value: float = math.nan  # undefined scores are missing with a reason, never 0 or 1
    chance: float = math.nan
    reason: str = ""
    # Where the score is an area: the curve at equal steps from 0 to 1, and that of its chance level.
    curve: tuple[float, ...] | None = None
    chance_curve: tuple[float, ...] | None = None


def summarise(rows: pd.DataFrame, bounds: Mapping[str, Bounds] | None = None) -> dict[str, dict[str, Any]]:
    """Per metric {mean, low, high, chance, n, missing} from rows of (metric, group, value, chance, reason)."""
    summary = {}
    for metric, scores in rows.groupby("metric", sort=False):
        known = scores["value"].notna()
        limits = (bounds or {}).get(str(metric))
        estimate = estimate_mean(scores["value"].to_numpy(), scores["group"].to_numpy(), bounds=limits)
        figures = asdict(estimate) | {"chance": float(scores["chance"][known].mean())}
        summary[str(metric)] = {name: None if math.isnan(value) else value for name, value in figures.items()} | {
            "missing": scores["reason"][~known].value_counts().to_dict()
        }
    return summary
