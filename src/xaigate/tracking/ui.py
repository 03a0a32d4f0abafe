"""The MLflow UI, without the job workers that make a bare `mlflow ui` slow and large."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from urllib.parse import urlsplit

import mlflow
from mlflow import MlflowClient

from xaigate.errors import ServiceFailed, require, unknown
from xaigate.tracking.owners import close_abandoned
from xaigate.tracking.store import connect, store_errors
from xaigate.tracking.view import runs_page

HOST = "127.0.0.1"


def serve(study: str | None, port: int, browser: bool) -> None:
    """Until interrupted. With a tracking server configured, only points to it."""
    client = connect()
    close_abandoned(client)
    page = _page(client, study)
    store = mlflow.get_tracking_uri()
    if store.startswith(("http://", "https://")):
        address = urlsplit(store)
        without_password = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        return _announce(without_password.rstrip("/") + page, browser)
    require(not _is_listening(port), f"Port {port} is in use. Choose another with --port.")
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_BACKEND_STORE_URI": store}
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "ui", "--host", HOST, "--port", str(port), "--workers", "1"],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            _announce(f"http://{HOST}:{port}{page}", browser)
        raise ServiceFailed(f"The MLflow UI stopped with exit code {server.wait()}.")
    except KeyboardInterrupt:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)  # the web server is a child of that process


@store_errors()
def _page(client: MlflowClient, study: str | None) -> str:
    experiments = {found.name: found.experiment_id for found in client.search_experiments()}
    if study is not None and study not in experiments:
        raise unknown("study in this store:", study, experiments)
    searched = [experiments[study]] if study else list(experiments.values())
    newest = client.search_runs(searched, "tags.`xaigate.step` != ''", max_results=1)
    require(newest, "There are no runs here yet. First: xaigate run")
    return runs_page(client, newest[0].info.experiment_id)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _announce(url: str, browser: bool) -> None:
    print(url, flush=True)
    if browser:
        webbrowser.open(url)
