import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from xaigate.cli import main
from xaigate.config.settings import load_settings

if "PYTEST_XDIST_WORKER" in os.environ:
    # Workers that each spin on every core slow one another tenfold.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# Small enough to train in seconds, and still learnt.
SMALL = {"data.size": 64, "data.phantoms.count": 300, "model": "mobilenet", "train.epochs": 3, "device": "cpu"}


def pytest_configure():
    import torch

    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder with an MLflow store of its own."""
    monkeypatch.chdir(tmp_path)
    # Absolute, because MLflow keeps one store for each URI for the life of the process.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    return tmp_path


@pytest.fixture
def cli(project, monkeypatch, capsys):
    """Runs `xaigate ...` in this process, which saves seconds of imports a call."""

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["xaigate", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("XAIGATE_TEST_DATA"):
        pytest.skip("XAIGATE_TEST_DATA is not set")
    return Path(os.environ["XAIGATE_TEST_DATA"])


@pytest.fixture(scope="session")
def small_settings(tmp_path_factory):
    return load_settings(SMALL | {"workspace": tmp_path_factory.mktemp("workspace")})


@pytest.fixture(scope="session")
def small_words(small_settings):
    """Settings for `cli` under which `xaigate train` finds the `bundle` already trained."""
    return [f"{key}={value}" for key, value in (SMALL | {"workspace": small_settings.workspace}).items()]


@pytest.fixture(scope="session")
def phantoms(small_settings):
    """Hosts without Great Expectations name a copy that was prepared elsewhere in XAIGATE_TEST_PHANTOMS."""
    from xaigate.data.store import PreparedSet
    from xaigate.steps.prepare import prepare

    if "XAIGATE_TEST_PHANTOMS" in os.environ:
        return PreparedSet(os.environ["XAIGATE_TEST_PHANTOMS"])
    return prepare(small_settings.data, small_settings.workspace, small_settings.expectations)


@pytest.fixture(scope="session")
def bundle(small_settings, phantoms):
    """The folder of a MobileNet trained on `phantoms`. Shared: copy it before changing it."""
    from xaigate.steps.train import BUNDLE, train

    return train(small_settings, phantoms) / BUNDLE


@pytest.fixture(scope="session")
def classifier(bundle):
    from xaigate import Classifier

    return Classifier.load(bundle, device="cpu")
