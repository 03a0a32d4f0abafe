"""The connection to MLflow: embedded SQLite in the working folder, unless MLFLOW_TRACKING_URI names another store."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from xaigate.errors import BadInput, ServiceFailed, require
from xaigate.tracking.view import EXPERIMENT_TAGS

DEFAULT_EXPERIMENT = "xaigate"
USERS_FAULTS = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")

# MLflow's own default retries a dead server for four minutes, in silence.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
logging.getLogger("mlflow.store").setLevel(logging.WARNING)


@contextmanager
def store_errors() -> Iterator[None]:
    """Turns MLflow's failures into ours. Also a decorator."""
    try:
        yield
    except MlflowException as error:
        if error.error_code in USERS_FAULTS:
            raise BadInput(f"MLflow: {error.message}") from error
        raise ServiceFailed(f"The MLflow store failed: {error.message}") from error
    except SQLAlchemyError as error:
        raise ServiceFailed(f"The MLflow store failed: {error}") from error


def _alone() -> AbstractContextManager[Any]:
    """Processes that create one SQLite store at the same time can ruin it."""
    uri = mlflow.get_tracking_uri()
    return (
        FileLock(f"{uri.removeprefix('sqlite:///').partition('?')[0]}.lock") if "sqlite:///" in uri else nullcontext()
    )


@store_errors()
def connect() -> MlflowClient:
    with _alone():
        client = MlflowClient()
        client.search_registered_models(max_results=1)
    return client


@store_errors()
def experiment_id(client: MlflowClient, name: str | None) -> str:
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    if client.get_experiment_by_name(name) is None:
        with already_exists_is_fine():
            client.create_experiment(name, tags=EXPERIMENT_TAGS)
    experiment = client.get_experiment_by_name(name)
    assert experiment is not None
    require(
        experiment.lifecycle_stage == "active",
        f"The MLflow experiment {name!r} was deleted. Restore it, or choose another with tracking.experiment=NAME.",
    )
    return experiment.experiment_id


@contextmanager
def already_exists_is_fine() -> Iterator[None]:
    """Another process may have got there first."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
