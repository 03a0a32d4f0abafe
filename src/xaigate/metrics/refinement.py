"""How much of the plain explanation a refined one no longer shows."""

from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.score import Score


@metric(Scale("removed_weight", "lower", "the share of the segments removed", (0, 1)))
def refinement(evidence: Evidence) -> list[Score]:
    found = evidence.explanation
    if found.organ_fault:
        return [Score("removed_weight", reason=f"not refined: the organ mask is {found.organ_fault}")]
    if found.removed_weight is None or found.removed_segments is None:
        return []
    return [Score("removed_weight", found.removed_weight, found.removed_segments)]
