"""Groups and splits."""

import numpy as np
import pandas as pd

from xaigate.data.cases import Notes
from xaigate.data.settings import DataSettings
from xaigate.data.splits import complete_split


def group_and_split(files: pd.DataFrame, settings: DataSettings, notes: Notes) -> pd.DataFrame:
    images = files.drop_duplicates("id").sort_values("id").reset_index(drop=True)
    images["group"] = pd.factorize(images["patient"].fillna(images["id"]))[0]
    given = np.asarray(images["split"].fillna("train"), object)
    labels, groups = images["label"].to_numpy(), images["group"].to_numpy()
    return images.assign(
        split=complete_split(given, labels, groups, settings.test_share, settings.val_share, settings.seed)
    )
