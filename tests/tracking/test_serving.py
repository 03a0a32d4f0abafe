import base64
import io
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image

import xaigate
from tests.release.gate.planted import write_planted
from xaigate.models.bundle import Bundle
from xaigate.tracking.registry import log_bundle, register, set_alias
from xaigate.tracking.runs import Tracker
from xaigate.tracking.settings import TrackingSettings

URI = "models:/scans@champion"


def file_of(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


# The planted model's logits are ±5 × (the brightest patch's level − 0.66). A BMP that ends in black ends in zero
# bytes, which NumPy's byte strings would drop.
FLAT, SPOT = np.zeros((2, 128, 128), np.uint8)
FLAT[:], SPOT[70:100, 30:60] = 153, 204
FILES = [file_of(FLAT), file_of(SPOT, "BMP")]
LESION = 1 / (1 + np.exp(-10 * (np.array([0.6, 0.8]) - 0.66)))


@pytest.fixture(scope="module")
def served(tmp_path_factory, phantoms):
    folder = tmp_path_factory.mktemp("serving")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        tracker = Tracker(TrackingSettings())
        with tracker.fill("train", "planted", {}) as run:
            log_bundle(run, Bundle.open(write_planted(folder / "bundle", phantoms, gain=5.0, threshold=0.3)))
        set_alias(tracker.client, register(tracker.client, "scans", run.id), "champion")
        yield mlflow.pyfunc.load_model(URI)


@pytest.mark.parametrize("request_of", [list, lambda files: pd.DataFrame({"image": files})])
def test_files_bytes_give_probabilities(served, request_of):
    answer = served.predict(request_of(FILES))
    assert list(answer) == ["healthy", "lesion"]
    assert answer.to_numpy() == pytest.approx(np.column_stack([1 - LESION, LESION]), abs=1e-5)


def test_the_decision_is_at_the_models_threshold(served):
    assert 0.3 < LESION[0] < 0.5
    assert list(served.predict(FILES, params={"decide": True})["predicted"]) == ["lesion", "lesion"]


def test_an_explanation_is_the_librarys_and_lies_on_the_spot(served):
    params = {"explain": True, "explainer": "shap", "samples": 200, "target": "healthy", "seed": 3}
    answer = served.predict(FILES[1:], params=params).iloc[0]
    image = xaigate.read_image(FILES[1], 64)
    expected = xaigate.Shap(max_evals=200).explain(xaigate.Classifier.load("bundle"), image, "healthy", 3).attribution
    assert np.array(answer["attribution"]) == pytest.approx(expected)
    assert expected[image[..., 0] > 0].mean() < -5 * np.abs(expected[image[..., 0] == 0]).mean()
    assert (answer["predicted"], answer["explained"]) == ("lesion", "healthy")
    assert Image.open(io.BytesIO(base64.b64decode(answer["overlay"]))).size == (256, 256)


@pytest.mark.parametrize(
    ("files", "params", "message"),
    [
        ([FILES[0], b"no image"], {}, "Image 2"),
        (["bundle/bundle.json"], {}, "not bytes"),
        (FILES, {"explain": True, "explainer": "lme"}, "Did you mean 'lime'"),
        (FILES, {"explain": True, "samples": 10**7}, "samples must be"),
        (FILES, {"explain": True, "target": "lesions"}, "Did you mean 'lesion'"),
    ],
)
def test_a_bad_request_is_told_why(served, files, params, message):
    with pytest.raises(mlflow.MlflowException, match=message):
        served.predict(files, params=params)


@pytest.fixture
def server(served):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["mlflow", "models", "serve", "-m", URI, "--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + 240
            while process.poll() is None and time.monotonic() < deadline:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/invocations"
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def test_mlflow_serves_it_over_http(server):
    def post(files, **params):
        records = [{"image": base64.b64encode(file).decode()} for file in files]
        return requests.post(server, json={"dataframe_records": records, "params": params}, timeout=120)

    assert [row["lesion"] for row in post(FILES).json()["predictions"]] == pytest.approx(LESION, abs=1e-5)
    (explained,) = post(FILES[1:], explain=True, samples=100).json()["predictions"]
    assert explained["explained"] == "lesion" and np.shape(explained["attribution"]) == (64, 64)
    refused = post([b"no image"])
    assert refused.status_code == 400 and "Image 1" in refused.text
