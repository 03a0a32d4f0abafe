"""The SQLite file that is the store unless MLFLOW_TRACKING_URI names another."""

import shutil
import tempfile
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.utils.file_utils import path_to_local_sqlite_uri
from sqlalchemy import make_url

from xaigate.durable import replacing


def embedded_store() -> Path | None:
    uri = mlflow.get_tracking_uri()
    file = make_url(uri).database if uri.startswith("sqlite") else None
    return Path(file) if file and file != ":memory:" else None


def create_if_missing(database: Path) -> None:
    """MLflow's migrations are no transaction: killed among them, it leaves a store that never opens again."""
    if database.exists() and database.stat().st_size:
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, replacing(database) as partial:
        new = Path(scratch, database.name)
        MlflowClient(path_to_local_sqlite_uri(new))
        shutil.copyfile(new, partial)
        Path(f"{database}-journal").unlink(missing_ok=True)  # a deleted store's would be played into this one
