"""The connection to MLflow: embedded SQLite in the working folder, unless MLFLOW_TRACKING_URI names another store."""

import getpass
import hashlib
import logging
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from sqlalchemy.exc import SQLAlchemyError

from xaigate.errors import BadInput, ServiceFailed, disk_errors, require, without_passwords
from xaigate.locks import exclusive
from xaigate.tracking.embedded import create_if_missing, embedded_store
from xaigate.tracking.moving import follow_move
from xaigate.tracking.view import EXPERIMENT_TAGS

DEFAULT_EXPERIMENT = "xaigate"
USERS_FAULTS = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
PROBE_SECONDS, REQUEST_SECONDS, BUNDLE_SECONDS = 5, 15, 120

# MLflow's own defaults retry a dead server for four minutes and a frozen one for twenty, in silence.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault(MLFLOW_HTTP_REQUEST_TIMEOUT.name, str(REQUEST_SECONDS))
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")  # or the project's own files are logged with each model
logging.getLogger("mlflow.store").setLevel(logging.WARNING)
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)  # it raises them too


@contextmanager
def store_errors() -> Iterator[None]:
    """Turns MLflow's failures into ours. Also a decorator."""
    try:
        with disk_errors("to the MLflow store"):
            yield
    except MlflowException as error:
        if error.error_code in USERS_FAULTS:
            raise BadInput(f"MLflow: {error.message}") from error
        raise _failed(error.message) from error
    except (SQLAlchemyError, sqlite3.Error, OSError) as error:  # artifacts fail with the last, over HTTP too
        raise _failed(error) from error


def _failed(cause: object) -> ServiceFailed:
    return ServiceFailed(without_passwords(f"The MLflow store failed: {cause}"))


def require_answer() -> None:
    """Finds out in seconds that a server is away. Any answer will do, even a refusal."""
    uri = mlflow.get_tracking_uri()
    if not uri.startswith(("http://", "https://")):
        return
    try:
        http_request(get_default_host_creds(uri), "/health", "GET", 1, timeout=PROBE_SECONDS, raise_on_status=False)
    except MlflowException as error:
        raise _failed(
            f"{uri} does not answer. Finished work is kept, and the same command records it once the server is back."
            f"\n{error.message.partition(' To increase the timeout')[0]}"
        ) from error


@contextmanager
def moving_a_bundle() -> Iterator[None]:
    """A server is silent while it passes a large file to or from its artifact store."""
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    MLFLOW_HTTP_REQUEST_TIMEOUT.set(max(usual, BUNDLE_SECONDS))
    try:
        yield
    finally:
        MLFLOW_HTTP_REQUEST_TIMEOUT.set(usual)


def lock_path(name: str) -> Path:
    """Beside an embedded store. For any other, a place that this user's processes on this host share."""
    if database := embedded_store():
        return database.with_name(f"{database.name}.{name}")
    store = hashlib.sha256(f"{getpass.getuser()} {mlflow.get_tracking_uri()}".encode()).hexdigest()[:16]
    return Path(tempfile.gettempdir(), f"xaigate-{store}.{name}")


def _alone(name: str) -> AbstractContextManager[None]:
    return exclusive(lock_path(name), "is writing to the MLflow store")


@contextmanager
def recording() -> Iterator[None]:
    """Around looking for a record and making it if it is missing, so that two processes make one. Also a decorator."""
    require_answer()
    with store_errors(), _alone("recording.lock"):
        yield


@store_errors()
def connect() -> MlflowClient:
    require_answer()
    if database := embedded_store():
        with _alone("lock"):  # processes that create or upgrade one SQLite store at the same time can ruin it
            create_if_missing(database)
            client = MlflowClient()
            follow_move(database)
    else:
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


def if_there(get: Callable[[], Any]) -> Any:
    try:
        return get()
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
