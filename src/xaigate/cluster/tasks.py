"""What a worker is asked to do. Paths in a task are the driver's; `here` says where the worker has each."""

import site
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from xaigate.cluster.store import files_in
from xaigate.config.settings import Settings
from xaigate.config.study import Study
from xaigate.data.store import PreparedSet
from xaigate.errors import require
from xaigate.models.pretrained import weights_file
from xaigate.progress import say
from xaigate.steps.autoencoder import with_autoencoder
from xaigate.steps.explain import map_path
from xaigate.steps.folders import NotYet
from xaigate.steps.graph import Stage, needs
from xaigate.steps.shards import Compute, Job, Shard, Work, compute_shards, looking
from xaigate.steps.study import Progress
from xaigate.steps.subject import Subject, in_fold

Here = Callable[[Path], Path]


@dataclass(frozen=True)
class Parcel:
    """A file or folder that a task reads; of a folder, only the files in `only` if there are any."""

    path: Path
    only: tuple[Path, ...] = ()
    for_node: bool = False  # large, and wanted by every task: fetched once for all of a node's workers

    @property
    def files(self) -> dict[str, Path]:
        files = self.only or (files_in(self.path).values() if self.path.is_dir() else [self.path])
        return {(self.name / file.relative_to(self.path)).as_posix(): file for file in files}

    @property
    def name(self) -> Path:
        return Path(self.path.name if self.path.name not in ("", "..") else "folder")


@dataclass(frozen=True)
class StageTask:
    """A stage that is not made of shards, such as a model's training."""

    output: Path
    parcels: tuple[Parcel, ...]
    study: Study
    settings: Settings
    stage: Stage
    folders: Mapping[str, Path]
    weights: Path | None  # the file or folder that model.weights names

    @property
    def group(self) -> Path:
        return self.output

    def run(self, here: Here, workspace: Path) -> Path:
        say(self.stage.name)
        _opened.clear()  # it would hold the GPU's memory
        settings = replace(self.settings, workspace=workspace)
        if self.weights:
            settings = replace(settings, model=replace(settings.model, weights=str(here(self.weights))))
        study = _OneCell(**{field.name: getattr(self.study, field.name) for field in fields(Study)}, resolved=settings)
        progress = Progress(study, cast(Any, None), {name: here(folder) for name, folder in self.folders.items()})
        try:
            with looking():
                folder = progress.run(self.stage)
        except NotYet as pending:
            folder = pending.folder
        require(
            folder.name == self.output.name,
            "The worker finds another fingerprint than the driver, so its inputs differ.",
        )
        return progress.run(self.stage)


@dataclass(frozen=True)
class _OneCell(Study):
    """With its settings as the driver read them: a worker has neither the study's file nor the user's conf/."""

    resolved: Settings

    def settings(self, cell: Mapping[str, Any] | None = None) -> Settings:
        return self.resolved


@dataclass(frozen=True)
class ShardTask:
    output: Path
    parcels: tuple[Parcel, ...]
    group: Path  # the shards of one group use the same opened model
    compute: Compute
    settings: Settings
    model: Path
    data: Path
    maps: Mapping[str, Path]
    images: int
    rows: np.ndarray

    def run(self, here: Here, workspace: Path) -> Path:
        settings = replace(self.settings, workspace=workspace)
        for folder in _autoencoders(settings):
            settings = with_autoencoder(settings, here(folder))
        if self.group not in _opened:
            _opened.clear()
            _opened[self.group] = Subject(here(self.model), settings)
        data = _data(here(self.data), settings.train.fold, settings.train.folds)
        maps = {name: here(folder) for name, folder in self.maps.items()}
        shard = Shard(workspace / self.output.relative_to(self.settings.workspace), self.rows)
        compute_shards(self.compute, Work(settings, _opened[self.group], data, maps, self.images), [shard])
        return shard.folder


Task = StageTask | ShardTask
# By group, not by model: an opened model remembers the size of its job, which chooses its backend.
_opened: dict[Path, Subject] = {}


def stage_task(progress: Progress, stage: Stage, output: Path) -> StageTask:
    settings = _plain(progress.study.settings(stage.cell))
    folders = {earlier.name: progress.folders[earlier.name] for earlier in needs(progress.study, stage)}
    data = progress.prepared
    parcels = [data_parcel(data) if folder == data.folder else Parcel(folder) for folder in folders.values()]
    weights = None
    if file := weights_file(settings.model):
        parcels.append(Parcel(weights := Path(settings.model.weights).expanduser(), (file,)))
    return StageTask(output, tuple(parcels), progress.study, settings, stage, folders, weights)


def shard_tasks(job: Job) -> Iterator[ShardTask]:
    work, model, data = job.work, job.work.subject.path, job.work.data
    settings = _plain(work.settings)
    common = (data_parcel(data), Parcel(model), *map(Parcel, _autoencoders(work.settings)))
    for shard in job.missing:
        ids = data.manifest["id"][shard.rows]
        maps = (Parcel(folder, tuple(map_path(folder, image) for image in ids)) for folder in work.maps.values())
        inputs = (settings, model, data.folder, work.maps, work.images, shard.rows)
        yield ShardTask(shard.folder, (*common, *maps), job.folder, job.compute, *inputs)


def data_parcel(data: PreparedSet) -> Parcel:
    """Only the set's own files, which name no patient and no file."""
    return Parcel(data.folder, tuple(file for file in data.files if file.is_file()), for_node=True)


def project_files(study: Study, extra: tuple[str, ...]) -> dict[str, Path]:
    """The plug-ins that are not installed, by the paths that import them, and the files in ray.files."""
    installed = (*site.getsitepackages(), site.getusersitepackages())
    roots = sorted({Path(entry).absolute() for entry in sys.path}, key=lambda root: -len(root.parts))
    files = {}
    for file in study.plugin_files:
        root = next((root for root in roots if file.absolute().is_relative_to(root)), None)
        if root and str(root) not in installed:
            files[file.absolute().relative_to(root).as_posix()] = file
    for path in map(Path, extra):
        files |= {file.as_posix(): file for file in (files_in(path).values() if path.is_dir() else [path])}
    return files


def _plain(settings: Settings) -> Settings:
    """Without the methods' built instances, which may hold what cannot be sent."""
    return replace(
        settings, aug=replace(settings.aug), explainer=replace(settings.explainer), lime=replace(settings.lime)
    )


def _autoencoders(settings: Settings) -> list[Path]:
    return [Path(settings.explainer.options["autoencoder"])] if settings.explainer.uses_autoencoder else []


@lru_cache(maxsize=2)
def _data(folder: Path, fold: int, folds: int) -> PreparedSet:
    return in_fold(PreparedSet(folder), fold, folds)
