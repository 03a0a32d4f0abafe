"""What `mlflow.pyfunc.load_model` makes of a bundle."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from xaigate.data.images import read_image
from xaigate.scoring.classifier import Classifier


class ServedModel:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def predict(self, files: pd.DataFrame) -> pd.DataFrame:
        """Image files' bytes in the column `image`; a column of probabilities for each class."""
        preprocessing = asdict(self.classifier.signature.preprocessing)
        images = np.stack([read_image(bytes(content), **preprocessing) for content in files["image"]])
        return pd.DataFrame(self.classifier.predict(images), columns=list(self.classifier.classes))


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(Classifier.load(path))
