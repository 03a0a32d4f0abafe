"""Autoencoders in MLflow's model registry, and what `mlflow.pyfunc.load_model` makes of one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from xaigate.errors import require
from xaigate.tracking.registry import downloaded_files, log_model
from xaigate.tracking.runs import Run
from xaigate.tracking.store import store_errors

if TYPE_CHECKING:
    from xaigate.models.autoencoder import Autoencoder


def log_autoencoder(run: Run, folder: Path) -> None:
    log_model(run, folder, __name__, ModelSignature(Schema([ColSpec("binary")])))


@store_errors()
def newest_autoencoder(client: MlflowClient, training_data: str) -> str | None:
    """The URI of the newest registered one whose run has this mark."""
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    query = f"tags.`xaigate.autoencoder_of` = '{training_data}' and status = 'FINISHED'"
    for run in client.search_runs(experiments, query, order_by=["start_time DESC"]):
        for version in client.search_model_versions(f"run_id = '{run.info.run_id}'"):
            return f"models:/{version.name}/{version.version}"
    return None


@contextmanager
def downloaded_autoencoder(client: MlflowClient, uri: str) -> Iterator[Path]:
    from xaigate.models.autoencoder import DESCRIPTION

    with downloaded_files(client, uri) as (scratch, _):
        descriptions = list(scratch.rglob(DESCRIPTION))
        require(descriptions, f"{uri} holds no autoencoder. Those that xaigate registers are named NAME-autoencoder.")
        yield descriptions[0].parent


class ServedAutoencoder:
    def __init__(self, autoencoder: "Autoencoder") -> None:
        self.autoencoder = autoencoder

    def predict(self, files: pd.DataFrame, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """One column of image files' bytes in; a column for each latent feature out."""
        from xaigate.tracking.serving import faults_for_the_client, requested_images

        with faults_for_the_client():
            points = self.autoencoder.encode(requested_images(files, self.autoencoder.preprocessing))
        return pd.DataFrame(points).add_prefix("z")


def _load_pyfunc(path: str) -> ServedAutoencoder:
    from xaigate.models.autoencoder import Autoencoder

    return ServedAutoencoder(Autoencoder.load(path))
