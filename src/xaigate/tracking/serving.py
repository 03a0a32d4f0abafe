"""What `mlflow.pyfunc.load_model` makes of a bundle."""

import base64
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from PIL import Image

from xaigate.data.images import read_image
from xaigate.data.settings import Preprocessing
from xaigate.errors import BadInput, require, unknown
from xaigate.explainers.base import Explainer
from xaigate.explainers.lime import Lime
from xaigate.explainers.segmented import FEWEST_SAMPLES
from xaigate.explainers.shap import Shap
from xaigate.plots.overlays import overlay
from xaigate.scoring.classifier import Classifier
from xaigate.stats.decisions import decide

PARAMETERS = (
    ParamSpec("decide", "boolean", False),
    ParamSpec("explain", "boolean", False),
    ParamSpec("explainer", "string", "lime"),
    ParamSpec("target", "string", ""),
    ParamSpec("samples", "long", 1000),
    ParamSpec("seed", "long", 0),
)
# The column has no name, so that a plain list of files' bytes is accepted as well as a table.
SIGNATURE = ModelSignature(Schema([ColSpec("binary")]), params=ParamSchema(list(PARAMETERS)))
# A fixed list: a request must not be able to name code to run.
EXPLAINERS: dict[str, Callable[[int], Explainer]] = {
    "lime": lambda samples: Lime(samples, scale_kernel=True),
    "shap": lambda samples: Shap(max_evals=samples),
}
MOST_SAMPLES = 10_000


class ServedModel:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def predict(self, files: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """One column of image files' bytes in; a column of probabilities for each class out. See docs/serving.md."""
        with faults_for_the_client():
            return self._answer(files, {each.name: each.default for each in PARAMETERS} | dict(params or {}))

    def _answer(self, files: pd.DataFrame, asked: Mapping[str, Any]) -> pd.DataFrame:
        model = self.classifier
        images = requested_images(files, model.signature.preprocessing)
        probabilities = model.predict(images)
        answer = pd.DataFrame(probabilities, columns=list(model.classes))
        if not asked["decide"] and not asked["explain"]:
            return answer
        extras: dict[str, list[Any]] = {"predicted": model.signature.answers(probabilities)}
        if asked["explain"]:
            likeliest = decide(probabilities, model.signature.threshold)
            extras |= self._explained(images, [asked["target"] or model.classes[k] for k in likeliest], asked)
        for column in extras.keys() & set(model.classes):
            raise BadInput(f"The model has a class called {column!r}, which this answer needs for another column.")
        return answer.assign(**extras)

    def _explained(self, images: np.ndarray, targets: list[str], asked: Mapping[str, Any]) -> dict[str, list[Any]]:
        if asked["explainer"] not in EXPLAINERS:
            raise unknown("explainer", asked["explainer"], EXPLAINERS)
        samples, seed = int(asked["samples"]), int(asked["seed"])
        require(FEWEST_SAMPLES <= samples <= MOST_SAMPLES, f"samples must be from {FEWEST_SAMPLES} to {MOST_SAMPLES}.")
        require(0 <= seed < 2**32, f"seed must be from 0 to {2**32 - 1}.")
        explainer = EXPLAINERS[asked["explainer"]](samples)
        found = [explainer.explain(self.classifier, *case, seed) for case in zip(images, targets, strict=True)]
        return {
            "explained": targets,
            "attribution": [each.attribution.tolist() for each in found],
            "overlay": [_png_in_base64(overlay(each.image, each.attribution)) for each in found],
        }


@contextmanager
def faults_for_the_client() -> Iterator[None]:
    """MLflow's server tells the client the message of no other kind of error."""
    try:
        yield
    except BadInput as fault:
        raise MlflowException.invalid_parameter_value(str(fault)) from fault


def requested_images(files: pd.DataFrame, preprocessing: Preprocessing) -> np.ndarray:
    def read(content: Any, number: int) -> np.ndarray:
        # Text would be taken for a path on the server.
        require(isinstance(content, bytes | bytearray), f"Image {number} is {type(content).__name__}, not bytes.")
        try:
            return read_image(bytes(content), **asdict(preprocessing))
        except BadInput as fault:
            raise BadInput(f"Image {number} of the request: {fault}") from fault

    require(len(files), "The request holds no image.")
    return np.stack([read(content, number) for number, content in enumerate(files.iloc[:, 0], 1)])


def _png_in_base64(picture: np.ndarray) -> str:
    png = io.BytesIO()
    Image.fromarray(picture).save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(Classifier.load(path))
