"""Looks at the MLflow store without opening it as a client does, which would create a missing one."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import sqlalchemy
from mlflow.exceptions import MlflowException
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.store.db.utils import _get_latest_schema_revision
from mlflow.utils.uri import get_uri_scheme

SCHEMA = "SELECT version_num FROM alembic_version"


def address() -> tuple[str, str]:
    """The store's URI and its kind: sqlite, database, folder or server."""
    uri = mlflow.get_tracking_uri()
    scheme = get_uri_scheme(uri)
    kinds = dict.fromkeys(DATABASE_ENGINES, "database") | {"sqlite": "sqlite", "file": "folder", "": "folder"}
    return uri, kinds.get(scheme, "server")


def sqlite_file(uri: str) -> Path:
    return Path(sqlalchemy.make_url(uri).database or "").absolute()


def sqlite_schema(file: Path) -> str | None:
    """None while the database is empty."""
    # Immutable, or reading would create the side files of a write-ahead log.
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        return database.execute(SCHEMA).fetchone()[0] if "alembic_version" in tables else None


def database_schema(uri: str) -> str | None:
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as database:
        known = sqlalchemy.inspect(database).has_table("alembic_version")
        return database.scalar(sqlalchemy.text(SCHEMA)) if known else None


def expected_schema() -> str:
    return _get_latest_schema_revision()


def server_status() -> int:
    """The HTTP status of one request that needs a login; 500 also stands for no connection."""
    os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
    try:
        mlflow.MlflowClient().search_registered_models(max_results=1)
    except MlflowException as error:
        return error.get_http_status_code()
    return 200
