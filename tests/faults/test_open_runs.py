"""Which RUNNING runs the next command closes, and which it must leave alone."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.faults.studies import PATIENCE
from tests.release.registered import empty_store
from tests.shell import REPOSITORY, users_environment
from xaigate.tracking import owners
from xaigate.tracking.owners import OWNER, SEEN, close_abandoned, running

HOUR = 3600
LAUNCH = {"mlflow.user": "me", "mlflow.source.name": "/project", "mlflow.project.entryPoint": "train"}


@pytest.fixture
def client(project, tmp_path_factory):
    return empty_store(project, tmp_path_factory)


def status_after_a_sweep(client, run_id):
    close_abandoned(client)
    return client.get_run(run_id).info.status


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@pytest.mark.parametrize(
    ("tags", "hours_old", "hours_silent", "status"),
    [
        pytest.param({OWNER: "elsewhere"}, 500, 23, "RUNNING", id="another host, reporting in"),
        pytest.param({OWNER: "elsewhere"}, 500, 25, "KILLED", id="another host, silent"),
        pytest.param({"xaigate.step": "train"}, 1, None, "RUNNING", id="0.1.0, perhaps at work"),
        pytest.param({"xaigate.step": "train"}, 25, None, "KILLED", id="0.1.0, long dead"),
        pytest.param(LAUNCH, 1, None, "RUNNING", id="launched, perhaps building its environment"),
        pytest.param(LAUNCH, 25, None, "KILLED", id="launched, and never reached xaigate"),
        pytest.param(LAUNCH | {"mlflow.source.name": "/other"}, 500, None, "RUNNING", id="another project"),
        pytest.param({}, 500, None, "RUNNING", id="another program"),
    ],
)
def test_a_run_whose_owner_cannot_be_seen(client, tags, hours_old, hours_silent, status):
    with running(client, "0", client.create_run("0", tags=LAUNCH).info.run_id):
        pass
    seen = {SEEN: int(time.time() - hours_silent * HOUR)} if hours_silent else {}
    run = client.create_run("0", int(time.time() - hours_old * HOUR) * 1000, tags | seen)
    assert status_after_a_sweep(client, run.info.run_id) == status


def test_an_owner_in_sight_keeps_its_run_however_silent(client, project):
    with running(client, "0") as run_id:
        client.set_tag(run_id, SEEN, "1")
        assert status_after_a_sweep(client, run_id) == "RUNNING"
    assert status_after_a_sweep(client, run_id) == "FINISHED"
    assert [file.name for file in project.iterdir()] == ["mlflow.db"]


def test_an_owner_reports_in_and_reopens_a_run_that_was_given_up(client, monkeypatch):
    monkeypatch.setattr(owners, "REPORT_SECONDS", 0.2)
    with running(client, "0") as run_id:
        client.set_tag(run_id, SEEN, "1")
        client.set_terminated(run_id, "KILLED")
        wait_until(lambda: (run := client.get_run(run_id)).info.status == "RUNNING" and run.data.tags[SEEN] != "1")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_the_run_that_mlflow_run_opened(client, project, number):
    for name in ("MLproject", "python_env.yaml"):
        shutil.copy(REPOSITORY / name, project)
    command = "mlflow run . -e train -P model=test_resnet -P model.weights=random -P size=32 -P epochs=1000"
    launcher = subprocess.Popen(command.split(), cwd=project, env=users_environment(), start_new_session=True)
    try:
        (run,) = wait_until(lambda: client.search_runs(["1"], f"tags.`{OWNER}` != ''"))
        assert status_after_a_sweep(client, run.info.run_id) == "RUNNING"
        os.killpg(launcher.pid, number)
        sweep = (
            close_abandoned if number == signal.SIGKILL else lambda _: None
        )  # after SIGTERM it closes the run itself
        wait_until(lambda: sweep(client) or client.get_run(run.info.run_id).info.status != "RUNNING")
        assert client.get_run(run.info.run_id).info.status == "KILLED"
    finally:
        subprocess.run(["kill", "-KILL", "--", f"-{launcher.pid}"], capture_output=True)
        launcher.wait()
