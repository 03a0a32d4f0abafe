"""Which images are explained. The choice depends on the data alone, so all cells of a study pair up."""

from collections.abc import Iterator, Sequence

import numpy as np

from xaigate.data.store import PreparedSet
from xaigate.errors import require
from xaigate.explainers.base import Case, image_seed


def choose_rows(data: PreparedSet, split: str, count: int, seed: int) -> np.ndarray:
    """Classes take turns. Within one, annotated images come first, then patients not yet seen.

    A smaller count gives the start of a larger one's list.
    """
    images = data.manifest.iloc[data.rows(split)]
    require(len(images), f"The set has no images in its {split} split.")
    images = images.assign(draw=[image_seed(seed, image_id) for image_id in images["id"]]).sort_values("draw")
    images["repeat"] = images.groupby(["group", "has_lesion"]).cumcount()
    images = images.sort_values(["has_lesion", "repeat", "draw"], ascending=[False, True, True])
    images["turn"] = images.groupby("label").cumcount()
    return images.sort_values(["turn", "has_lesion", "label"], ascending=[True, False, True]).index[:count].to_numpy()


def cases_of(data: PreparedSet, rows: np.ndarray, classes: Sequence[str], seed: int) -> Iterator[Case]:
    """Each image with its true class, as an index into the model's `classes`."""
    for row, image_id, label in data.manifest.iloc[rows][["id", "label"]].itertuples():
        yield Case(image_id, data.image(row), classes.index(label), image_seed(seed, image_id))
