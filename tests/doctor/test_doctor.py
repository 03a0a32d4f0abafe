import os
import re
import shutil
import socket
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ports import free_port
from xaigate.doctor import computing, findings

SECRET = "hunter2"


@pytest.fixture
def doctor(cli, monkeypatch):
    """The exit code and the checks by name, from a machine whose only credentials are made up."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    made_up = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in (made_up | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(computing, "LEAST_SPACE", 0)

    def examine(*words):
        done = cli("doctor", "--json", *words)
        assert SECRET not in done.out + done.err
        assert all(check["remedy"] for check in done.json["checks"] if check["status"] != "ok")
        assert done.json["healthy"] == (done.code == 0)
        return done.code, {check["name"]: f"{check['status']}: {check['detail']}" for check in done.json["checks"]}

    return examine


@pytest.fixture
def server():
    """Starts one that gives the same answer to everything, and returns its host and port."""
    started = []

    def start(status, body):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(status)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        started.append(running := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        return f"127.0.0.1:{running.server_port}"

    yield start
    for running in started:
        running.shutdown()
        running.server_close()


def set_remote(project, url, *options):
    (project / ".dvc").mkdir(exist_ok=True)
    (project / ".dvc/config").write_text(
        "\n".join(["[core]", "remote = store", "['remote \"store\"']", f"url = {url}", *options])
    )


def test_a_new_folder_is_healthy_and_stays_empty(doctor, project):
    code, checks = doctor("device=cpu")
    assert (code, list(project.iterdir())) == (0, [])
    assert checks["provider"].startswith("ok: CPUExecutionProvider")
    assert checks["store"] == f"ok: {project}/mlflow.db, made on first use"


def test_a_store_is_read_and_left_as_it_is(doctor, project):
    from xaigate.tracking.store import connect

    connect()
    before = {file: file.read_bytes() for file in project.iterdir() if file.is_file()}
    assert doctor()[1]["store"] == f"ok: {project}/mlflow.db"
    assert before == {file: file.read_bytes() for file in project.iterdir() if file.is_file()}
    with closing(sqlite3.connect("mlflow.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = 'older'")
    assert "another version of MLflow" in doctor()[1]["store"]
    (project / "mlflow.db").write_text("no database")
    code, checks = doctor()
    assert (code, "cannot be read" in checks["store"]) == (3, True)


@pytest.mark.parametrize(
    ("status", "body", "code", "said"),
    [
        (200, "{}", 0, "answers"),
        (401, f"Wrong password {SECRET}", 3, "refuses this login"),
        (403, "Invalid Host header", 3, "HTTP 403"),
        (200, "<html>Another site</html>", 3, "does not answer as MLflow"),
    ],
)
def test_a_tracking_servers_answer_is_told_apart(doctor, server, monkeypatch, status, body, code, said):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{SECRET}@{server(status, body)}")
    found, checks = doctor()
    assert (found, said in checks["store"]) == (code, True), checks["store"]


@pytest.mark.parametrize(
    "uri", ["http://me:{}@127.0.0.1:{}", "postgresql://me:{}@127.0.0.1:{}/db", "no://{}@127.0.0.1:{}"]
)
def test_a_store_that_is_down_is_a_failed_service(doctor, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(SECRET, free_port()))
    code, checks = doctor()
    assert (code, checks["store"][:5], checks["workspace"][:2]) == (3, "fault", "ok")


def test_servers_that_hang_are_given_up_on(doctor, project, monkeypatch):
    monkeypatch.setattr(findings, "PATIENCE", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        set_remote(project, "s3://bucket", f"endpointurl = {address}")
        code, checks = doctor()
    assert (code, "does not answer" in checks["store"], "does not answer" in checks["remote"]) == (3, True, True)


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (200, "<ListBucketResult><Contents><Key>data/a</Key><Size>1</Size></Contents></ListBucketResult>", "ok"),
        (200, "<ListBucketResult></ListBucketResult>", "warning: .* nothing yet"),
        (404, "<Error><Code>NoSuchBucket</Code></Error>", "fault: .* bucket that does not exist"),
        (403, f"<Error><Code>AccessDenied</Code><Message>{SECRET}</Message></Error>", "fault: .* other credentials"),
    ],
)
def test_an_s3_remotes_answer_is_told_apart(doctor, server, project, monkeypatch, status, body, said):

    monkeypatch.setattr(findings, "PATIENCE", 120)
    set_remote(project, "s3://bucket/data", f"endpointurl = http://{server(status, body)}")
    assert re.match(said, doctor()[1]["remote"])


def test_a_remote_folder_is_not_created_and_bad_settings_are_not_quoted(doctor, project):
    set_remote(project, "../storage")
    assert doctor()[1]["remote"].startswith("warning")
    assert sorted(path.name for path in project.rglob("*")) == [".dvc", "config"]
    (project / "storage").mkdir()
    assert doctor()[1]["remote"].startswith("ok")
    set_remote(project, "../storage", f"password {SECRET}")
    assert doctor()[1]["remote"] == "fault: DVC's settings are not valid"


def test_both_builds_of_onnx_runtime_are_a_fault(doctor, project, monkeypatch):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (record := project / f"{name}-1.0.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {name.replace('_', '-')}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(project)
    code, checks = doctor()
    assert (code, "onnxruntime and onnxruntime-gpu are installed at once" in checks["provider"]) == (3, True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a working GPU")
def test_a_gpu_that_is_asked_for_or_lies_unused(doctor, project, monkeypatch):
    code, checks = doctor("device=cuda")
    assert (code, checks["device"][:5]) == (3, "fault")
    (project / "gpus/0000:01:00.0").mkdir(parents=True)
    monkeypatch.setattr(computing, "NVIDIA_GPUS", project / "gpus")
    assert doctor()[1]["device"].startswith("warning: There is an NVIDIA GPU")


def test_the_workspace_and_the_disk(doctor, cli, project, monkeypatch):
    (project / "file").touch()
    code, checks = doctor("workspace=file/outputs")
    assert (code, checks["workspace"][:5]) == (1, "fault")
    for limit in ("LEAST_SPACE", "AMPLE_SPACE"):
        monkeypatch.setattr(computing, limit, shutil.disk_usage(project).total + 1)
    done = cli("doctor")
    assert (done.code, "Remedy: Free some space" in done.out) == (1, True)
    assert cli("doctor", "devise=cpu").code == 2


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"@:/?#;&=", SECRET]), max_size=8).map("".join))
def test_no_password_is_shown_whatever_it_holds(password):
    for url in (f"https://me:{password}@host/path", f"postgresql://host/db?password={password}"):
        assert SECRET not in findings.shown(url)
