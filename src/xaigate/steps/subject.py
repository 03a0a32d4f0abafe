"""The model that a command was given, and the data to judge it on."""

import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from xaigate.config.settings import Settings
from xaigate.data import store
from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, require
from xaigate.models.bundle import Bundle, TrainedOn
from xaigate.progress import say
from xaigate.scoring.classifier import Classifier
from xaigate.steps.dvc_file import DVC_FOLDER
from xaigate.steps.folders import files_digest, produce, read_json
from xaigate.steps.prepare import prepare


@dataclass(frozen=True)
class Subject:
    """A bundle folder or an ONNX file on disk. It is opened only if a step really runs."""

    path: Path
    settings: Settings
    run_id: str | None = None

    @cached_property
    def bundle(self) -> Bundle | None:
        return Bundle.open(self.path) if self.path.is_dir() else None

    @cached_property
    def digest(self) -> str:
        return files_digest(self.bundle.files if self.bundle else [self.path])

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier.load(
            self.path, device=self.settings.device, precision=self.settings.precision, backend=self.settings.backend
        )


def open_subject(source: str, settings: Settings) -> Subject:
    """`source` is a registry or run URI, a bundle folder or an ONNX file."""
    if source.startswith(("models:/", "runs:/")):
        from xaigate.tracking.registry import downloaded
        from xaigate.tracking.store import connect

        with downloaded(connect(), source) as (folder, run_id):
            subject = Subject(keep_bundle(folder, settings), settings, run_id)
    else:
        require(
            Path(source).exists(),
            f"There is no model {source}. Give models:/NAME/VERSION, runs:/ID, a bundle folder or an ONNX file.",
        )
        subject = Subject(Path(source), settings)
    if settings.explainer.instance.needs_weights:  # now, rather than after the data has been prepared
        settings.explainer.instance.check(subject.classifier)
    return subject


def keep_bundle(folder: Path, settings: Settings) -> Path:
    """A copy in the workspace, named by its digest."""
    kept = settings.workspace / "models" / Subject(folder, settings).digest
    return produce(kept, partial(shutil.copytree, folder, dirs_exist_ok=True))


def data_for(subject: Subject) -> PreparedSet:
    """The set that the settings name, read as the model expects; by default the one that it was trained on."""
    settings, bundle = subject.settings, subject.bundle
    signature = bundle.signature if bundle else subject.classifier.signature
    trained_on = bundle.data if bundle else None
    if settings.data.root or settings.data.prepared or settings.data.name:
        as_trained = replace(settings.data, **asdict(signature.preprocessing))
        data = prepare(as_trained, settings.workspace, settings.expectations)
    elif trained_on:
        data = find_prepared(trained_on, settings.workspace)
    else:
        raise BadInput(
            "An imported model or an ONNX file does not name its data. Give data.root=DIR or data.prepared=DIR."
        )
    require(
        data.preprocessing == signature.preprocessing,
        f"The model expects {signature.preprocessing}, but the set was prepared with {data.preprocessing}.",
    )
    strangers = sorted(set(data.classes) - set(signature.classes))
    require(
        not strangers,
        f"The model knows {list(signature.classes)}, not {strangers}. Use data.rename or data.drop to match them.",
    )
    return in_fold(data, trained_on.fold, trained_on.folds) if trained_on and data.digest == trained_on.digest else data


def in_fold(data: PreparedSet, fold: int, folds: int) -> PreparedSet:
    return data.with_fold(fold, folds) if folds > 1 else data


def find_prepared(wanted: TrainedOn, workspace: Path) -> PreparedSet:
    """By digest: in the project, then on the DVC remote."""

    def search() -> Path | None:
        descriptions = [
            *workspace.glob(f"prepare/[!.]*/{store.DESCRIPTION}"),
            *DVC_FOLDER.glob(f"prepare/{store.DESCRIPTION}"),
        ]
        return next((path.parent for path in descriptions if read_json(path).get("digest") == wanted.digest), None)

    if not search() and Path("dvc.lock").is_file():
        say("Pulling the prepared set from the DVC remote.")
        subprocess.run([sys.executable, "-m", "dvc", "pull", "prepare"], stdout=subprocess.DEVNULL, check=False)
    if folder := search():
        return PreparedSet(folder)
    raise BadInput(
        f"The model was trained on {wanted.name!r} with digest {wanted.digest}, which is not in this project or on "
        "its DVC remote. Give data.prepared=DIR, or data.root=DIR."
    )
