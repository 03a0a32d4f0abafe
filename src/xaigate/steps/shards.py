"""A step over many images is computed in shards, each whole or absent, here or on a cluster, and then joined.

An image's result depends on neither its shard nor the number of cores, so a killed run goes on to the same result.
"""

import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  its BLAS is a second one, which must be loaded before it can be limited
from threadpoolctl import threadpool_limits

from xaigate.config.settings import Settings
from xaigate.data.store import PreparedSet
from xaigate.progress import say
from xaigate.steps.folders import NotYet, digest_of, only_looking, run_step
from xaigate.steps.subject import Subject

FEWEST_IMAGES, MOST_IMAGES, SHARDS_WANTED = 8, 250, 256


@dataclass(frozen=True)
class Shard:
    folder: Path
    rows: np.ndarray


@dataclass(frozen=True)
class Work:
    """What a step's shards are computed from."""

    settings: Settings
    subject: Subject
    data: PreparedSet
    maps: Mapping[str, Path]  # folders of the explain step, of which a shard reads only its own images' maps
    images: int  # in the whole step


Compute = Callable[[Work, Sequence[Shard]], None]


@dataclass(frozen=True)
class Job:
    step: str
    inputs: Mapping[str, Any]
    work: Work
    parts: Sequence[np.ndarray]  # each shard's rows
    compute: Compute  # produces the folders of these shards
    join: Callable[[Path, list[Path]], None]  # fills the step's folder from all the shards' folders

    @cached_property
    def folder(self) -> Path:
        return folder_for(self.work.settings, self.step, self.inputs)

    @cached_property
    def shards(self) -> list[Shard]:
        stops = np.cumsum([len(rows) for rows in self.parts])
        return [
            Shard(self._unfinished / f"{stop - len(rows)}-{stop}", rows)
            for rows, stop in zip(self.parts, stops, strict=True)
        ]

    @property
    def missing(self) -> list[Shard]:
        return [] if self.folder.exists() else [shard for shard in self.shards if not shard.folder.exists()]

    def run(self) -> None:
        run_step(self.work.settings.workspace, self.step, self.inputs, self._write)
        # Renamed first: a kill must not leave half a shard under its name.
        with suppress(FileNotFoundError):
            spent = self._unfinished.rename(self._unfinished.with_name(f".{uuid.uuid4().hex}.discarded"))
            shutil.rmtree(spent, ignore_errors=True)

    @property
    def _unfinished(self) -> Path:
        return self.work.settings.workspace / "unfinished" / self.folder.name

    def _write(self, folder: Path) -> None:
        if missing := self.missing:
            if kept := self.work.images - sum(len(shard.rows) for shard in missing):
                say(f"Resuming after {kept} of {self.work.images} images.")
            compute_shards(self.compute, self.work, missing)
        self.join(folder, [shard.folder for shard in self.shards])


class ShardsToDo(NotYet):
    """These jobs lack shards, which can all be computed now and in any order."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        super().__init__(jobs[-1].folder)
        self.jobs = jobs


def finish(*jobs: Job) -> Path:
    """Run them in order, and return the last one's folder. Whoever is only looking joins, but computes no shard."""
    if only_looking.get() and (lacking := [job for job in jobs if job.missing]):
        raise ShardsToDo(lacking)
    with looking(False):
        for job in jobs:
            job.run()
    return jobs[-1].folder


@contextmanager
def looking(only: bool = True) -> Iterator[None]:
    """Within it, a step gives its folder if that is done, and otherwise raises NotYet or ShardsToDo."""
    before = only_looking.set(only)
    try:
        yield
    finally:
        only_looking.reset(before)


def compute_shards(compute: Compute, work: Work, shards: Sequence[Shard]) -> None:
    # BLAS sums in another order with another number of threads. Images are what is spread over the cores.
    with threadpool_limits(1, "blas"):
        compute(work, shards)


def in_parts(rows: np.ndarray) -> list[np.ndarray]:
    """By their number alone, so that a local run and any cluster can take up each other's shards."""
    size = int(np.clip(len(rows) // SHARDS_WANTED, FEWEST_IMAGES, MOST_IMAGES))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def folder_for(settings: Settings, step: str, inputs: Mapping[str, Any]) -> Path:
    return settings.workspace / step / digest_of(inputs)
