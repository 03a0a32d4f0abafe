"""A registered model to stage promotions on, and ways to make its client fail or stall at a chosen request."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient

from xaigate.release.ledger import Ledger
from xaigate.release.rollback import bytes_digest
from xaigate.tracking.registry import Version


class Killed(BaseException):
    """Passes every handler, as a kill does."""


def die():
    raise Killed


class Meddled:
    """A real client that runs `meddle` once: just before its call number `at`, or its first call of that name."""

    def __init__(self, client, at, meddle=die):
        self.client, self.at, self.meddle, self.calls = client, at, meddle, 0

    def __getattr__(self, name):
        def call(*args, **options):
            self.calls += 1
            if self.at in (self.calls, name):
                self.at = None
                self.meddle()
            return getattr(self.client, name)(*args, **options)

        return call


@dataclass
class Registered:
    """It reads and sets the alias through the plain client, apart from the code under test."""

    client: MlflowClient
    name: str
    folder: Path

    def __post_init__(self):
        self.client.create_registered_model(self.name)
        self.ledger = Ledger(self.client, self.name)

    def files(self, number):
        return self.folder / "stored" / str(number)

    def add(self, bundle=None, source=None):
        number = len(self.client.search_model_versions(f"name = '{self.name}'")) + 1
        if bundle:
            shutil.copytree(bundle, self.files(number))
        else:
            self.files(number).mkdir(parents=True)
            (self.files(number) / "bundle.json").write_text("{}")
            (self.files(number) / "model.onnx").write_text(f"graph {number}")
        self.client.create_model_version(self.name, source or str(self.files(number)))
        return number

    def promote(self, number, client=None, **evidence):
        ledger = Ledger(client or self.client, self.name)
        given = {"verdict": {"passed": True, "checks": []}, "policy": {}, "data_digest": "data"} | evidence
        version = Version(self.name, number, "")
        return ledger.promote(version, after=ledger.champion(), bundle_digest=bytes_digest(self.files(number)), **given)

    def move_by_hand(self, number):
        self.client.set_registered_model_alias(self.name, "champion", str(number))

    @property
    def alias(self):
        number = self.client.get_registered_model(self.name).aliases.get("champion")
        return number and int(number)

    @property
    def story(self):
        return [(entry.action, entry.version.number) for entry in self.ledger.entries()]


def empty_store(project, tmp_path_factory):
    """A client of the project's store, copied from one made earlier: making one takes seconds."""
    blank = tmp_path_factory.getbasetemp() / "blank.db"
    if not blank.exists():
        MlflowClient(f"sqlite:///{blank}", f"sqlite:///{blank}").search_registered_models()
    shutil.copy(blank, project / "mlflow.db")
    return MlflowClient()
