"""Moved and copied projects. tests/formats/ moves one that version 0.1.0 made."""

import shutil
import subprocess
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient

from tests.faults.studies import query, run, statuses
from tests.ports import free_port
from tests.release.registered import empty_store
from tests.shell import shell, users_environment
from xaigate.tracking.moving import follow_move

PROMOTE = "promote models:/tiny/1 gate.waive=[sanity,faithfulness,localisation] --override why"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def homes(project):
    return {Path(path).parents[1] for (path,) in query(project, "SELECT artifact_location FROM experiments")}


@pytest.mark.slow
def test_a_copy_and_then_a_move_keep_models_ledger_and_artifacts(undisturbed, tmp_path):
    original = shutil.copytree(undisturbed, tmp_path / "original")
    assert run(original, *PROMOTE.split()).code == 0
    copy = shutil.copytree(original, tmp_path / "copy's 100%25 #2?")
    for file in original.glob("mlruns/**/*.*"):
        file.write_text("the original's")
    before = contents(original)
    for words in ("run tiny.yaml seeds=[0,1]", PROMOTE.replace("/1", "/2"), "rollback tiny", "monitor --once --again"):
        done = run(copy, *words.split())
        assert done.code == 0, done.said
    assert contents(original) == before

    moved = copy.rename(tmp_path / "moved")
    shutil.rmtree(original)
    command = ["xaigate", "ui", "--no-browser", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=moved, env=users_environment(), stdout=subprocess.PIPE, text=True) as ui:
        try:
            site = ui.stdout.readline().partition("/#")[0]
            for report in moved.glob("mlruns/*/*/artifacts/report.html"):
                shown = requests.get(f"{site}/get-artifact", {"path": report.name, "run_uuid": report.parents[1].name})
                assert shown.content == report.read_bytes()
        finally:
            ui.terminate()
    assert shown.ok
    assert run(moved, "rollback", "tiny", "--to", "2").code == 0
    assert set(statuses(moved)) == {"FINISHED"}
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


@pytest.mark.slow
def test_mlflows_own_commands_follow_a_copy(undisturbed, tmp_path):
    copy = shutil.copytree(undisturbed, tmp_path / "copy")
    next(copy.glob("mlruns/*/*/artifacts/model")).joinpath("only-in-the-copy").touch()
    shell(f"mlflow artifacts download --artifact-uri models:/tiny/1 --dst-path {tmp_path}/model", copy)
    assert (tmp_path / "model/only-in-the-copy").exists()


@pytest.fixture
def first(tmp_path, tmp_path_factory):
    """A project with one run, which has stored nothing yet, and the client of its store."""
    (folder := tmp_path / "first").mkdir()
    empty_store(folder, tmp_path_factory)
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    experiment = client.create_experiment("study", f"{folder}/mlruns/1")
    return folder, client, client.create_run(experiment).info.run_id


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_a_project_without_artifacts_is_followed_too(first, tmp_path, transfer):
    transfer(first[0], second := tmp_path / "second")
    follow_move(second / "mlflow.db")
    assert second in homes(second) and first[0] not in homes(second)


@pytest.mark.parametrize("mounted", [True, False])
def test_a_store_whose_artifacts_belong_elsewhere_is_left_alone(first, tmp_path, mounted):
    folder, client, run_id = first
    client.log_text(run_id, "kept", "note.txt")
    client.set_terminated(run_id)
    (shared := tmp_path / "shared").mkdir()
    (folder / "mlflow.db").rename(shared / "mlflow.db")
    if not mounted:
        folder.rename(tmp_path / "out of reach")
    follow_move(shared / "mlflow.db")
    assert query(shared, "SELECT artifact_uri FROM runs") == [(f"{folder}/mlruns/1/{run_id}/artifacts",)]
