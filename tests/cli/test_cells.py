"""One model through train, explain and evaluate."""

import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from PIL import Image

from tests.ports import free_port

QUICK = ("evaluate.images=4", "sanity.images=0")


@pytest.fixture
def trained(cli, bundle, small_words):
    result = cli("train", *small_words, "--json")
    assert result.code == 0, result.err
    return result.json


@pytest.fixture
def workspace(small_settings):
    return f"workspace={small_settings.workspace}"


def artifacts(run_id):
    return {file.path for file in MlflowClient().list_artifacts(run_id)}


def test_prepare_reports_what_it_made(cli, phantoms, small_words):
    result = cli("prepare", *small_words, "--json").json
    assert (result["images"], result["lesion_masks"]) == (300, result["classes"]["lesion"])
    assert {"id", "label", "split", "group"} <= set(pd.read_parquet(result["manifest"]))
    assert {"id", "path"} <= set(pd.read_parquet(result["sources"]))


def test_training_is_recorded_once(cli, trained, phantoms, small_words):
    assert trained["model"] == "models:/phantoms/1"
    assert trained["metrics"]["test_balanced_accuracy"] > 0.9
    run = MlflowClient().get_run(trained["run_id"])
    assert run.inputs.dataset_inputs[0].dataset.digest == phantoms.digest
    assert run.data.metrics["onnx_error"] < 1e-4
    assert len(MlflowClient().get_metric_history(trained["run_id"], "curves/val_loss")) == 3
    assert {"confusion.png", "curves.png", "model", "data"} <= artifacts(trained["run_id"])
    assert cli("train", *small_words, "--json").json == trained


def test_an_explainer_gets_one_child_run(cli, trained, workspace):
    words = (trained["model"], workspace, "explainer=shap", "explainer.max_evals=100", *QUICK, "--json")
    explained, evaluated = cli("explain", *words).json, cli("evaluate", *words).json
    assert explained["run_id"] == evaluated["run_id"]
    assert MlflowClient().get_parent_run(evaluated["run_id"]).info.run_id == trained["run_id"]
    assert {"maps", "overlays", "scores.parquet"} <= artifacts(evaluated["run_id"])
    overlap = evaluated["metrics"]["overlap"]
    assert (overlap["n"], overlap["missing"]) == (2, {"not annotated": 2})
    assert overlap["low"] <= overlap["mean"] <= overlap["high"] and overlap["mean"] > overlap["chance"] + 0.3


def test_a_file_gets_the_same_probability_everywhere(cli, trained, phantoms, bundle, project):
    row = phantoms.rows("test")[0]
    (project / "scans").mkdir()
    Image.fromarray(phantoms.image(row)).save(file := project / "scans/[b]a=1 (x).png")
    explained = cli("explain", bundle / "model.onnx", "scans", "explainer.samples=50", "--json").json["images"][0]
    assert Path(explained["overlay"]).exists() and np.load(explained["map"])["attribution"].shape == (64, 64)
    served = mlflow.pyfunc.load_model(trained["model"]).predict(pd.DataFrame({"image": [file.read_bytes()]}))
    recorded = (
        pd.read_parquet(bundle.parent / "predictions.parquet").set_index("image").loc[phantoms.manifest["id"][row]]
    )
    expected = recorded[f"p{recorded['predicted']}"]
    assert explained["probability"] == pytest.approx(expected, abs=1e-5)
    assert served[explained["class"]][0] == pytest.approx(expected, abs=1e-5)


def test_missing_things_are_bad_input(cli, bundle, project):
    for words, message in [
        (("evaluate", "models:/nobody/1"), "nobody"),
        (("evaluate", "nowhere"), "no model nowhere"),
        (("evaluate", shutil.copytree(bundle, project / "alone")), "data.prepared=DIR"),
        (("compare",), "xaigate run"),
    ]:
        result = cli(*words)
        assert result.code == 2 and message in result.err


def test_a_dead_tracking_server_stops_the_command_before_it_trains(cli, monkeypatch, project):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    result = cli("train")
    assert result.code == 3 and "MLflow" in result.err
    assert not (project / "outputs").exists()
