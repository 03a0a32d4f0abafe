"""Bundles in MLflow's model registry."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.models import ModelSignature

from xaigate.errors import BadInput, require
from xaigate.models.bundle import DESCRIPTION, Bundle, refuse_autoencoder
from xaigate.origin import requirement
from xaigate.tracking.runs import Run
from xaigate.tracking.store import already_exists_is_fine, if_there, moving_a_bundle, recording, store_errors
from xaigate.tracking.wrapping import LOADER, alteration

ARTIFACT = "model"
ORIGIN = "xaigate.requirement"  # a parameter, because MLflow lets nobody change one


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


def log_bundle(run: Run, bundle: Bundle) -> None:
    from xaigate.tracking.serving import SIGNATURE  # loads the explainers, which the registry does not need

    log_model(run, bundle.folder, LOADER, SIGNATURE)


def log_model(run: Run, folder: Path, loader: str, signature: ModelSignature) -> None:
    """As a pyfunc model that names its loader, so it holds neither code nor a pickle."""
    origin = requirement() or "mlflow"
    run.client.log_param(run.id, ORIGIN, origin)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")  # it would be a patient's image
        mlflow.pyfunc.save_model(
            Path(scratch, ARTIFACT),
            loader_module=loader,
            data_path=str(folder),
            signature=signature,
            pip_requirements=[origin],
        )
        with moving_a_bundle():
            run.client.log_artifacts(run.id, scratch)


@recording()
def register(client: MlflowClient, name: str, run_id: str) -> Version:
    """The version of `name` that holds the run's bundle; made if there is none."""
    versions = [found for found in client.search_model_versions(f"run_id = '{run_id}'") if found.name == name]
    if not versions:
        with already_exists_is_fine():
            client.create_registered_model(name)
        source = f"{client.get_run(run_id).info.artifact_uri}/{ARTIFACT}"
        versions = [client.create_model_version(name, source, run_id)]
    return Version(name, min(int(found.version) for found in versions), run_id)


@store_errors()
def set_alias(client: MlflowClient, version: Version, alias: str) -> None:
    client.set_registered_model_alias(version.name, alias, str(version.number))


@store_errors()
def find_version(client: MlflowClient, uri: str) -> Version:
    """`models:/NAME/NUMBER`, `models:/NAME/latest` or `models:/NAME@ALIAS`."""
    name, at, alias = uri.removeprefix("models:/").partition("@")
    if at:
        found = client.get_model_version_by_alias(name, alias)
    else:
        name, _, number = name.partition("/")
        if number == "latest":
            number = str(max((int(v.version) for v in client.get_registered_model(name).latest_versions), default=1))
        require(number.isdecimal(), f"{uri} is not of the form models:/NAME/VERSION or models:/NAME@ALIAS.")
        found = client.get_model_version(name, number)
    return Version(name, int(found.version), found.run_id or "")


@contextmanager
def downloaded_files(client: MlflowClient, uri: str) -> Iterator[tuple[Path, str]]:
    """A passing copy of the files behind a models:/ or runs:/ URI, and the id of the run that made them."""
    if uri.startswith("models:/"):
        version = find_version(client, uri)
        source, run_id = version.uri, version.run_id
    else:
        run_id = uri.removeprefix("runs:/").partition("/")[0]
        source = f"runs:/{run_id}/{ARTIFACT}"
    with tempfile.TemporaryDirectory() as scratch:
        with store_errors(), moving_a_bundle():
            model = Path(mlflow.artifacts.download_artifacts(source, dst_path=scratch))
        yield model, run_id


@contextmanager
def downloaded(client: MlflowClient, uri: str) -> Iterator[tuple[Path, str]]:
    """The bundle among those files, provided that it is what MLflow would serve."""
    with downloaded_files(client, uri) as (model, run_id):
        description = next(model.rglob(DESCRIPTION), None)
        if description is None:
            refuse_autoencoder(model, uri)
            raise BadInput(f"{uri} holds no xaigate bundle.")
        if altered := alteration(model, description.parent, _origin(client, run_id)):
            raise BadInput(f"{uri} was changed after xaigate logged it, and may serve something else: {altered}.")
        yield description.parent, run_id


@store_errors()
def _origin(client: MlflowClient, run_id: str) -> str | None:
    run = if_there(lambda: client.get_run(run_id)) if run_id else None
    return run and run.data.params.get(ORIGIN)


@store_errors()
def run_of_bundle(client: MlflowClient, digest: str) -> str | None:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.`xaigate.bundle` = '{digest}' and status = 'FINISHED'", max_results=1)
    return runs[0].info.run_id if runs else None
