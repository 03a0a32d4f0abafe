"""A real MLflow server on loopback is killed, frozen and started again under a study."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
import requests

from tests.faults.studies import PATIENCE, Signal, finished_folders, new_project, record, run, statuses
from tests.ports import free_port
from tests.shell import users_environment

pytestmark = pytest.mark.slow


class Server:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = f"mlflow server --host 127.0.0.1 --port {self.port} --workers 1"
        quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
        self.process = subprocess.Popen(
            command.split(), cwd=self.folder, env=users_environment() | quiet, start_new_session=True
        )
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.ConnectionError):
                return requests.get(f"{self.url}/api/2.0/mlflow/experiments/get?experiment_id=0").raise_for_status()
            time.sleep(0.2)
        return pytest.fail("The server did not start.")

    def stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def server(tmp_path):
    (tmp_path / "server").mkdir()
    started = Server(tmp_path / "server")
    try:
        started.start()
        yield started
    finally:
        started.stop()


def test_a_server_that_is_away_from_the_start_stops_the_study_before_any_work(fresh):
    url = f"127.0.0.1:{free_port()}"
    refused = run(fresh, server=f"http://me:hunter2@{url}")
    assert (refused.code, f"{url} does not answer" in refused.said) == (3, True), refused.said
    assert "hunter2" not in refused.said
    assert [path.name for path in fresh.iterdir()] == ["tiny.yaml"]


def test_a_server_that_dies_among_the_uploads_and_later_freezes(fresh, server, undisturbed, tmp_path):
    dying = Signal(signal.SIGKILL, "open", "files", server.process.pid)
    first = run(fresh, server=server.url, faults=[dying])
    assert (first.code, "Traceback" in first.said) == (3, False), first.said
    assert "Finished work is kept" in first.said
    kept = finished_folders(fresh)
    assert len(kept) == len(finished_folders(undisturbed))  # the report too

    server.stop()
    assert statuses(server.folder) == ["RUNNING"]
    server.start()
    assert run(fresh, server=server.url).code == 0
    assert finished_folders(fresh) == kept
    assert statuses(server.folder) == ["FINISHED"] * 3 + ["KILLED"]
    assert record(server.folder) == record(undisturbed)

    # Frozen while the model is trained, and back in time for the scores.
    other = new_project(tmp_path / "other")
    shutil.move(other / "tiny.yaml", other / "other.yaml")
    faults = [
        Signal(number, "os.rename", inside, server.process.pid)
        for number, inside in ((signal.SIGSTOP, "train"), (signal.SIGCONT, "evaluate"))
    ]
    outlasted = run(other, "run", "other.yaml", server=server.url, faults=faults)
    assert (outlasted.code, "does not answer" in outlasted.said) == (0, True), outlasted.said
    assert statuses(server.folder) == ["FINISHED"] * 6 + ["KILLED"]
