"""The metrics that `evaluate.metrics` can name. Imports stay light, so that a misspelt one is refused at once."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from xaigate.errors import require, unknown
from xaigate.plugins import resolve

if TYPE_CHECKING:
    from xaigate.metrics.base import Metric

METRICS = {
    "fidelity": "xaigate.metrics.fidelity.fidelity",
    "overlap": "xaigate.metrics.overlap.overlap",
    "localisation": "xaigate.metrics.localisation.localisation",
    "deletion": "xaigate.metrics.deletion.deletion",
    "refinement": "xaigate.metrics.refinement.refinement",
    "coverage": "xaigate.metrics.coverage.coverage",
    "stability": "xaigate.metrics.stability.stability",
}
DEFAULT = ("fidelity", "overlap", "localisation", "deletion", "refinement")


def metric_paths(names: Iterable[str]) -> list[str]:
    """`names` are those in METRICS, import paths, or "default" for all of DEFAULT."""
    chosen = [each for name in names for each in (DEFAULT if name == "default" else [name])]
    for name in chosen:
        if name not in METRICS and "." not in name and ":" not in name:
            raise unknown("metric", name, ["default", *METRICS])
    return list(dict.fromkeys(METRICS.get(name, name) for name in chosen))


def load_metrics(names: Iterable[str]) -> list["Metric"]:
    from xaigate.metrics.base import Metric

    metrics = []
    for path in metric_paths(names):
        metrics.append(resolve(path, "evaluate.metrics"))
        require(isinstance(metrics[-1], Metric), f"{path} is not a metric: decorate it with @metric(Scale(...)).")
    for name, count in Counter(scale.name for found in metrics for scale in found.scales).items():
        require(count == 1, f"evaluate.metrics has {count} scores named {name}. Rename yours.")
        require(not name.startswith("sanity_"), f"Names such as {name} belong to the sanity check. Rename yours.")
    return metrics
