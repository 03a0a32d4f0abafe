import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from mlflow.tracking._tracking_service import utils as tracking_service

from tests.formats import speck  # noqa: F401

EXAMPLES = Path(__file__).parent / "examples"


@pytest.fixture
def released(project, monkeypatch):
    """The working folder is a project that version 0.1.0 made elsewhere. Returns what that version read in it."""
    shutil.copytree(EXAMPLES / "2e773ce", project, dirs_exist_ok=True)
    with closing(sqlite3.connect(project / "mlflow.db")) as store:
        store.executescript((project / "mlflow.sql").read_text())
    # MLflow remembers each run's folder for the life of the process, and every copy has the same runs.
    tracking_service._artifact_repos_cache.clear()
    return json.loads((project / "values.json").read_text())


@pytest.fixture
def later(project):
    """The working folder holds the formats that came after 0.1.0. Returns what their writer read in them."""
    shutil.unpack_archive(EXAMPLES / "crop-autoencoder-readers.zip", project)
    return json.loads((project / "values.json").read_text())
