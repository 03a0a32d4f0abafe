"""The files that tell MLflow what to serve, changed after a promotion."""

from pathlib import Path

import pytest
from mlflow import MlflowClient

from xaigate import BadInput
from xaigate.tracking.registry import downloaded

CHANGES = {
    "another loader_module": ("MLmodel", "xaigate.tracking.serving", "other.serving"),
    "another code": ("MLmodel", "code: null", "code: data/bundle"),
    "another data": ("MLmodel", "data: data/bundle", "data: ../other"),
    "another predict_fn": ("MLmodel", "streamable: false", "predict_fn: other"),
    "other flavours": ("MLmodel", "flavors:", "flavors:\n  other: {}"),
    "cannot be read": ("MLmodel", "flavors:", "- ["),
    "the file other.py": ("other.py", "", "print()"),
    "requirements.txt installs": ("requirements.txt", "xaigate==", "other=="),
    "python_env.yaml installs": ("python_env.yaml", "- wheel", "- other"),
    "conda.yaml installs": ("conda.yaml", "conda-forge", "other"),
}


def change(name, old, new):
    file = next(Path().glob("mlruns/1/*/artifacts/model")) / name
    file.write_text(file.read_text().replace(old, new) if old else new)


def test_the_gate_refuses_each_change_by_name(released, cli):
    model = next(Path().glob("mlruns/1/*/artifacts/model"))
    as_logged = {file: file.read_bytes() for file in model.iterdir() if file.is_file()}
    for cause, edit in CHANGES.items():
        change(*edit)
        refused = cli("promote", "models:/tiny/1", "--override", "why not")
        assert (refused.code, cause in refused.err) == (2, True), refused.err
        (model / edit[0]).unlink()
        for file, content in as_logged.items():
            file.write_bytes(content)


def test_the_monitor_notices_and_a_rollback_passes_it_over(released, cli):
    change(*CHANGES["another loader_module"])
    assert cli("monitor", "--once", "--again", "--json").json["findings"][0]["bytes_changed"]
    assert cli("rollback", "tiny", "--to", "2").code == 0
    back = cli("rollback", "tiny", "--to", "1")
    assert (back.code, "no longer has the bytes" in back.err) == (1, True)


def test_a_model_logged_today_is_held_to_the_place_that_xaigate_came_from(released, cli, monkeypatch):
    monkeypatch.setattr("xaigate.tracking.registry.requirement", lambda: "file:///wheels/xaigate.whl")
    client = MlflowClient()
    client.delete_run(client.get_model_version("tiny", 2).run_id)  # or the import finds that run again
    uri = cli("import", next(Path().glob("outputs/train/*/bundle/model.onnx")), "name=new", "--json").json["model"]
    with downloaded(client, uri):
        pass
    (listed,) = (file for file in Path().glob("mlruns/**/requirements.txt") if "/wheels/" in file.read_text())
    listed.write_text(listed.read_text().replace("/wheels/", "/other/"))
    with pytest.raises(BadInput, match="installs other software"), downloaded(client, uri):
        pass
