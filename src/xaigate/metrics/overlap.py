"""Agreement with the annotated lesion. Higher is better; chance is the same regions placed at random."""

import numpy as np

from xaigate.metrics.score import Score

METRICS = ("overlap", "overlap_centre", "lesion_lift")


def overlap_scores(regions: np.ndarray, lesion: np.ndarray | None) -> list[Score]:
    """`regions` holds +1, −1 and 0.

    overlap: the paper's (positive − negative area inside the lesion) / lesion area.
    overlap_centre: what a central disc of the positive area would score without seeing the image.
    lesion_lift: the lesion's share of the positive area, over its share of the image.
    """
    if lesion is None or not lesion.any():
        return [Score(metric, reason="not annotated") for metric in METRICS]
    if not regions.any():
        return [Score(metric, reason="the map is blank") for metric in METRICS]
    positive = regions > 0
    overlap = Score("overlap", regions[lesion].mean(), regions.mean())
    if not positive.any():
        return [overlap, *(Score(metric, reason="no region speaks for the class") for metric in METRICS[1:])]
    return [
        overlap,
        Score("overlap_centre", _central_disc(lesion.shape, positive.sum())[lesion].mean(), positive.mean()),
        Score("lesion_lift", positive[lesion].mean() / positive.mean(), 1.0),
    ]


def _central_disc(shape: tuple[int, ...], area: int) -> np.ndarray:
    rows, columns = np.indices(shape)
    distances = np.hypot(rows - (shape[0] - 1) / 2, columns - (shape[1] - 1) / 2)
    disc = np.zeros(distances.size, dtype=bool)
    disc[np.argsort(distances.ravel(), kind="stable")[:area]] = True
    return disc.reshape(shape)
