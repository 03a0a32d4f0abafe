from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.viewer import discs
from tests.viewer.serving import client_of
from xaigate.config.settings import load_settings
from xaigate.data.store import PreparedSet
from xaigate.steps import autoencoder
from xaigate.steps.prepare import prepare
from xaigate.viewer.address import Address
from xaigate.viewer.explorer import explorer_site
from xaigate.viewer.readers.composing import compose
from xaigate.viewer.readers.settings import ReaderSettings
from xaigate.viewer.workbench import open_workbench

TINY_AUTOENCODER = {"side": 14, "latent": 8, "steps": 120, "growing_steps": 40, "turn": "never"}


@dataclass(frozen=True)
class World:
    data: PreparedSet
    bundle: Path
    workspace: Path

    def settings(self, **overrides):
        return load_settings({"workspace": self.workspace, "device": "cpu"} | overrides)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    top = tmp_path_factory.mktemp(discs.PRIVATE)
    discs.write_images(root := top / f"{discs.PRIVATE}-clinic")
    settings = load_settings(
        {"data.root": str(root), "data.size": discs.SIZE, "workspace": top / "outputs", "device": "cpu"}
        | {f"autoencoder.{key}": value for key, value in TINY_AUTOENCODER.items()}
    )
    data = prepare(settings.data, settings.workspace, settings.expectations)
    autoencoder.train(settings, data)
    return World(data, discs.write_bundle(top / "bundle", data), settings.workspace)


@pytest.fixture(scope="session")
def bench(world):
    settings = world.settings(**{"explainer": "abele", "explainer.samples": 200})
    return open_workbench(str(world.bundle), settings, explainer_chosen=True)


@pytest.fixture
def client(bench):
    with client_of(explorer_site(bench, Address(), None)) as opened:
        yield opened


@pytest.fixture(scope="session")
def questionnaire(bench):
    return compose(bench, ReaderSettings(questions=3, wrong=2))
