"""The augmentation paper's agreement with the annotated lesion."""

import numpy as np

from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.regions import top_regions
from xaigate.metrics.score import BLANK, NOT_ANNOTATED, NOT_EVIDENCE, NOTHING_FOR, Score

NAMES = ("overlap", "overlap_centre")


@metric(
    Scale("overlap", "higher", "the same regions placed at random", (-1, 1)),
    Scale("overlap_centre", "neither", "the disc's share of the image", (0, 1)),
)
def overlap(evidence: Evidence) -> list[Score]:
    if not evidence.weighs_evidence:
        return [Score(name, reason=NOT_EVIDENCE) for name in NAMES]
    return overlap_scores(top_regions(evidence.explanation, evidence.area), evidence.lesion)


def overlap_scores(regions: np.ndarray, lesion: np.ndarray | None) -> list[Score]:
    """`regions` holds +1, −1 and 0.

    overlap: the paper's (positive − negative area inside the lesion) / lesion area.
    overlap_centre: what a central disc of the positive area would score without seeing the image.
    """
    if lesion is None or not lesion.any():
        return [Score(name, reason=NOT_ANNOTATED) for name in NAMES]
    if not regions.any():
        return [Score(name, reason=BLANK) for name in NAMES]
    positive = regions > 0
    signed = Score("overlap", regions[lesion].mean(), regions.mean())
    if not positive.any():
        return [signed, Score("overlap_centre", reason=NOTHING_FOR)]
    return [
        signed,
        Score("overlap_centre", _central_disc(lesion.shape, positive.sum())[lesion].mean(), positive.mean()),
    ]


def _central_disc(shape: tuple[int, ...], area: int) -> np.ndarray:
    rows, columns = np.indices(shape)
    distances = np.hypot(rows - (shape[0] - 1) / 2, columns - (shape[1] - 1) / 2)
    disc = np.zeros(distances.size, dtype=bool)
    disc[np.argsort(distances.ravel(), kind="stable")[:area]] = True
    return disc.reshape(shape)
