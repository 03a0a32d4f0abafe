"""Runs are found by the fingerprints of the steps that they record, and filled from those steps' folders."""

import getpass
import json
import math
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.git_utils import get_git_commit
from mlflow.utils.mlflow_tags import MLFLOW_GIT_COMMIT, MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NAME, MLFLOW_USER
from mlflow.utils.uri import is_local_uri

from xaigate import __version__
from xaigate.durable import flush
from xaigate.tracking.owners import close_abandoned, running
from xaigate.tracking.settings import TrackingSettings
from xaigate.tracking.store import connect, experiment_id, store_errors


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    id: str

    def settings(self, settings: Mapping[str, Any]) -> None:
        """Under keys of their own: `mlflow run` has logged its parameters as typed, and they cannot be changed."""
        self.client.log_batch(self.id, params=[Param(f"settings.{key}", str(v)) for key, v in settings.items()])

    def tags(self, tags: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(key, str(value)) for key, value in tags.items()])

    def metrics(self, metrics: Mapping[str, float | None], step: int = 0) -> None:
        """Undefined ones are left out."""
        now = int(time.time() * 1000)
        known = {name: value for name, value in metrics.items() if value is not None and math.isfinite(value)}
        names = _metric_names(list(known))
        self.client.log_batch(self.id, [Metric(names[name], value, now, step) for name, value in known.items()])

    def data(self, name: str, digest: str) -> None:
        self.tags({"xaigate.data_digest": digest})
        source = json.dumps({"tags": {"xaigate.data_digest": digest}})
        self.client.log_inputs(self.id, [DatasetInput(Dataset(name, digest, "code", source))])

    def files(self, *paths: Path, under: str | None = None) -> None:
        for path in paths:
            self.client.log_artifact(self.id, str(path), under)

    def picture(self, key: str, picture: np.ndarray) -> None:
        """The UI charts pictures of one key side by side across runs."""
        self.client.log_image(self.id, picture, key=key, step=0, synchronous=True)


class Tracker:
    """`opened_for` names the step that fills the run which `mlflow run` has opened, if it has."""

    def __init__(self, settings: TrackingSettings, opened_for: str | None = None) -> None:
        self.settings = settings
        # Taken out of the environment, or child processes would finish that run too.
        opened = os.environ.pop("MLFLOW_RUN_ID", None)
        self._opened = {opened_for: opened} if opened else {}
        self.client = connect()
        close_abandoned(self.client)
        with store_errors():
            run = self.client.get_run(opened) if opened else None
        self.experiment: str = run.info.experiment_id if run else experiment_id(self.client, settings.experiment)

    @store_errors()
    def find(self, step: str, marks: Mapping[str, str], parent: str | None = None) -> str | None:
        """The finished run with these marks, unless a run is waiting to be filled for `step`."""
        if step in self._opened:
            return None
        tags = {f"xaigate.{name}": value for name, value in marks.items()}
        tags |= {MLFLOW_PARENT_RUN_ID: parent} if parent else {}
        query = " and ".join([*(f"tags.`{key}` = '{value}'" for key, value in tags.items()), "status = 'FINISHED'"])
        runs = self.client.search_runs([self._experiment_of(parent)], query, max_results=1)
        return runs[0].info.run_id if runs else None

    @contextmanager
    def fill(
        self, step: str, name: str, marks: Mapping[str, str], parent: str | None = None, extend: str | None = None
    ) -> Iterator[Run]:
        """A new run, or the run `extend`. It gets its marks last, so a half-filled run is never found."""
        close_abandoned(self.client)  # among them this process's own, if the store failed under it
        given = self._opened.pop(step, extend)
        with store_errors(), running(self.client, self._experiment_of(parent), given) as run_id:
            run = Run(self.client, run_id)
            tags = {
                MLFLOW_RUN_NAME: name,
                MLFLOW_PARENT_RUN_ID: parent,
                MLFLOW_USER: getpass.getuser(),
                MLFLOW_GIT_COMMIT: get_git_commit("."),
                "xaigate.step": step,
                "xaigate.version": __version__,
            }
            run.tags({key: value for key, value in tags.items() if value})
            with _local_files(run, new=not given):
                yield run
            run.tags({f"xaigate.{key}": value for key, value in marks.items()})

    def _experiment_of(self, parent: str | None) -> str:
        return self.client.get_run(parent).info.experiment_id if parent else self.experiment


@contextmanager
def _local_files(run: Run, new: bool) -> Iterator[None]:
    """On the disk before the database vouches for them. A failed new run's go, or each try would fill a disk more."""
    uri = run.client.get_run(run.id).info.artifact_uri
    folder = Path(local_file_uri_to_path(uri)) if is_local_uri(uri, is_tracking_or_registry_uri=False) else None
    try:
        yield
        if folder and folder.exists():
            flush(folder)
    except BaseException:
        if folder and new and folder.parent.name == run.id:
            shutil.rmtree(folder.parent, ignore_errors=True)
        raise


def _metric_names(names: list[str]) -> dict[str, str]:
    """Class names are users' text: MLflow refuses some characters, and two classes may differ only in those."""
    safe: dict[str, str] = {}
    for name in names:
        section, slash, rest = name.partition("/")
        candidate = section + slash + re.sub(r"[^\w -]", "_", rest)[:150]
        while candidate in safe.values():
            candidate += "_"
        safe[name] = candidate
    return safe
