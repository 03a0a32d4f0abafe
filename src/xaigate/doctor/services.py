"""The tracking store and the DVC remote."""

import logging
import os
import sqlite3
from pathlib import Path

from xaigate.config.settings import Settings
from xaigate.doctor.computing import can_write_in
from xaigate.doctor.findings import PATIENCE, Finding, in_time, shown

ANOTHER_STORE = "or unset MLFLOW_TRACKING_URI to keep a store in the working folder"


def store(settings: Settings) -> Finding:
    from xaigate.tracking import probe

    uri, kind = probe.address()
    if kind == "folder":
        allowed = os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("true", "1")
        remedy = "Convert it with `mlflow migrate-filestore`, and set MLFLOW_TRACKING_URI=sqlite:///mlflow.db."
        return Finding(
            "warning" if allowed else "fault", f"{shown(uri)} is a folder store, which MLflow has retired", remedy
        )
    if kind == "sqlite":
        return _sqlite(probe.sqlite_file(uri))
    return _database(uri) if kind == "database" else _server(uri)


def _sqlite(file: Path) -> Finding:
    from xaigate.tracking import probe

    if not can_write_in(file.parent) or (file.exists() and not os.access(file, os.W_OK)):
        return Finding("fault", f"You cannot write to {file}", "Change its permissions, or set MLFLOW_TRACKING_URI.")
    try:
        return _schema(str(file), probe.sqlite_schema(file) if file.exists() else None)
    except sqlite3.Error as error:
        remedy = "Restore it from a backup, or move it away: a rerun records the finished steps again."
        return Finding("fault", f"{file} cannot be read: {error}", remedy)


def _database(uri: str) -> Finding:
    from xaigate.tracking import probe

    try:
        return _schema(shown(uri), in_time(lambda: probe.database_schema(uri)))
    except ImportError as error:
        remedy = "Install it. xaigate's extra `server` has PostgreSQL's."
        return Finding("fault", f"{shown(uri)} needs the driver {error.name}", remedy)
    except Exception:  # each driver has errors of its own
        remedy = f"Start the database, correct the address and login, {ANOTHER_STORE}."
        return Finding("fault", f"{shown(uri)} does not answer, or refuses the login", remedy)


def _schema(place: str, schema: str | None) -> Finding:
    from xaigate.tracking import probe

    if schema not in (None, probe.expected_schema()):
        remedy = "If it is older, back it up and run `mlflow db upgrade URI`. If it is newer, upgrade mlflow."
        return Finding("fault", f"{place} was written by another version of MLflow", remedy)
    return Finding("ok", place if schema else f"{place}, made on first use")


def _server(uri: str) -> Finding:
    from xaigate.tracking import probe

    try:
        status = in_time(probe.server_status)
    except TimeoutError:
        status = None
    if status == 200:
        return Finding("ok", f"{shown(uri)} answers")
    if status in (401, 403):
        remedy = "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD. The server's --allowed-hosts must name it."
        return Finding("fault", f"{shown(uri)} refuses this login or host name (HTTP {status})", remedy)
    remedy = f"Start the server, correct its address, {ANOTHER_STORE}."
    return Finding("fault", f"{shown(uri)} does not answer {'as MLflow' if status else f'in {PATIENCE} s'}", remedy)


def remote(settings: Settings) -> Finding:
    from dvc.config import Config, ConfigError
    from dvc.fs import get_cloud_fs

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    try:
        config = Config.from_cwd()
        if not (name := config["core"].get("remote")):
            return Finding("ok", "None is set; to share data: dvc remote add --default NAME URL")
        kind, options, path = get_cloud_fs(config, name=name)
    except ConfigError:
        return Finding("fault", "DVC's settings are not valid", "`dvc remote list` names the fault in .dvc/config.")
    place = f"{name}, {shown(config['remote'][name.lower()]['url'])},"
    if kind.protocol == "local":
        if not can_write_in(Path(path)):
            return Finding("fault", f"{place} is not a folder that you can write to", "Mount it, or correct its URL.")
        return Finding("ok", f"{place} can be written") if Path(path).exists() else _empty(place)
    if kind.protocol in ("http", "https") or any(options.get(key) for key in ("ask_password", "ask_passphrase")):
        return Finding("warning", f"{place} is of a kind that cannot be checked here", "Try `dvc status --cloud`.")
    if missing := kind.get_missing_deps():
        return Finding("fault", f"{place} needs {', '.join(missing)}", f"pip install dvc-{kind.protocol}")
    try:
        in_time(lambda: kind(**options).ls(path))
    except Exception as error:  # each file system has errors of its own
        return _unlisted(place, error)
    return Finding("ok", f"{place} can be read")


def _unlisted(place: str, error: Exception) -> Finding:
    if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in repr(error.__cause__):
        return _empty(place)
    if isinstance(error, FileNotFoundError):
        return Finding("fault", f"{place} names a bucket that does not exist", "Create it, or correct the URL.")
    if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
        remedy = "For S3, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or use `dvc remote modify --local`."
        return Finding("fault", f"{place} needs other credentials", remedy)
    remedy = "Start the server, or correct the URL and AWS_ENDPOINT_URL. `dvc status --cloud` tries for longer."
    return Finding("fault", f"{place} does not answer ({type(error).__name__})", remedy)


def _empty(place: str) -> Finding:
    return Finding("warning", f"{place} holds nothing yet", "If that is the right place: dvc push")
