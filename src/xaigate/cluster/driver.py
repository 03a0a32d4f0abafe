"""Walking a study's graph on a cluster. The driver prepares, joins shards and records; workers compute the rest."""

import os
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from xaigate.cluster.connection import connected
from xaigate.cluster.settings import RaySettings
from xaigate.cluster.shares import share_of
from xaigate.cluster.store import Store
from xaigate.cluster.tasks import Task, data_parcel, project_files, shard_tasks, stage_task
from xaigate.cluster.worker import Briefing
from xaigate.errors import DiskFull, require
from xaigate.plugins import source_digests
from xaigate.progress import say
from xaigate.steps.folders import NotYet
from xaigate.steps.graph import Stage, in_order, needs, stages
from xaigate.steps.shards import ShardsToDo, looking
from xaigate.steps.study import Progress

if TYPE_CHECKING:
    from xaigate.cluster.pool import Pool

SECONDS_BETWEEN_ROUNDS = 0.25


def run_cells(progress: Progress, settings: RaySettings) -> None:
    """As `Progress.run_cells`. Ray is not started, nor joined, if nothing is left to compute."""
    with ExitStack() as closing:
        _Driver(progress, settings, closing).run()


class _Driver:
    def __init__(self, progress: Progress, settings: RaySettings, closing: ExitStack) -> None:
        self._progress, self._settings, self._closing = progress, settings, closing
        self._store = Store(settings.store) if settings.store else None
        self._planned = in_order(progress.study)[:-1]
        self._lacks = {stage.name: {each.name for each in needs(progress.study, stage)} for stage in self._planned}
        self._dependants: dict[str, list[Stage]] = defaultdict(list)
        for stage in self._planned:
            for name in self._lacks[stage.name]:
                self._dependants[name].append(stage)
        self._ready: deque[Stage] = deque()
        self._unrecorded: deque[Stage] = deque()
        # Tasks come in groups, named by the folder that they lead to. Several stages may wait for one, as for LIME's.
        self._left: dict[Path, int] = {}
        self._waiting: dict[Path, list[Stage]] = defaultdict(list)
        self._awaited: dict[str, set[Path]] = {}
        self._failed: dict[Path, Exception] = {}
        self._events: SimpleQueue[tuple[Task, Exception | None]] = SimpleQueue()
        self._pool: Pool | None = None

    def run(self) -> None:
        self._progress.run(prepare := self._planned[0])  # here, since it alone reads the user's files
        self._done(prepare)
        while self._ready or self._left or self._unrecorded:
            if self._pool:
                self._pool.tend()
            with suppress(Empty):
                self._note(*self._events.get(not (self._ready or self._unrecorded), SECONDS_BETWEEN_ROUNDS))
                while True:
                    self._note(*self._events.get_nowait())
            if self._ready:
                self._advance(self._ready.popleft())
            elif self._unrecorded:  # last, so that no worker waits for MLflow
                self._progress.try_to_record(self._unrecorded.popleft())

    def _advance(self, stage: Stage) -> None:
        """Finish the stage, or send out what it lacks next."""
        groups: dict[Path, Iterator[Task]]
        try:
            with looking():
                self._progress.run(stage)
        except ShardsToDo as pending:
            groups = {job.folder: shard_tasks(job) for job in pending.jobs}
        except NotYet as pending:
            groups = {pending.folder: iter([stage_task(self._progress, stage, pending.folder)])}
        except Exception as error:
            return self._fail(stage, error)
        else:
            return self._done(stage)
        for group in groups.keys() & self._failed.keys():
            return self._fail(stage, self._failed[group])
        self._pool = self._pool or self._closing.enter_context(
            _pool(self._progress, self._settings, self._store, self._events)
        )
        for group, tasks in groups.items():
            if group not in self._left:
                for task in tasks:
                    self._left[group] = self._left.get(group, 0) + 1
                    self._pool.submit(task)
        self._awaited[stage.name] = groups.keys() & self._left.keys()
        for group in self._awaited[stage.name]:
            self._waiting[group].append(stage)
        if not self._awaited[stage.name]:  # another run in this folder has just made them
            self._ready.append(stage)
        return None

    def _note(self, task: Task, failure: Exception | None) -> None:
        assert self._pool
        group = task.group
        self._left[group] -= 1
        if isinstance(failure, DiskFull):
            raise failure
        if failure:
            self._failed.setdefault(group, failure)
            self._left[group] -= len(self._pool.withdraw(group))
        if self._left[group]:
            return
        del self._left[group]
        for stage in self._waiting.pop(group):
            self._awaited[stage.name].remove(group)
            if not self._awaited[stage.name]:
                self._ready.append(stage)

    def _done(self, stage: Stage) -> None:
        say(f"[{len(self._progress.folders)}/{len(self._planned)}] {stage.name} is done")
        self._unrecorded.append(stage)
        for later in self._dependants[stage.name]:
            self._lacks[later.name].remove(stage.name)
            if not self._lacks[later.name]:
                self._ready.append(later)

    def _fail(self, stage: Stage, error: Exception) -> None:
        if isinstance(error, DiskFull):
            raise error
        self._progress.fail(stage, error)


@contextmanager
def _pool(progress: Progress, settings: RaySettings, store: Store | None, events: SimpleQueue) -> Iterator["Pool"]:
    import torch

    study, shared = progress.study, progress.study.settings()
    with connected(settings.address), ExitStack() as closing:
        from xaigate.cluster.pool import Pool, nodes, send  # Ray reads its switches on import

        found = nodes()
        share = share_of(settings, found, shared.device, torch.get_num_threads(), len(stages(study, "train")))
        wanted = f"{share.cpus} core{'s' * (share.cpus > 1)}" + (f" and {share.gpus:g} of a GPU" if share.gpus else "")
        require(
            settings.address or share.room(found),
            f"This machine has no room for a worker with {wanted}. See ray.cpus, ray.gpus and device.",
        )
        say(f"Workers have {wanted} each, and the cluster has room for {share.room(found)}.")
        arms = (study.settings({axis: arm}) for axis, names in study.arms.items() for arm in names)
        plugins = source_digests({path for arm in arms for path in arm.import_paths})
        project = send(store, project_files(study, settings.files)) if store else os.fspath(Path.cwd())
        url = store.url if store else None
        briefing = Briefing(uuid.uuid4().hex[:12], share, url, settings.scratch, project, shared.workspace, plugins)
        briefing.token.parent.mkdir(parents=True, exist_ok=True)
        briefing.token.touch()
        closing.callback(briefing.token.unlink)
        pool = Pool(settings, briefing, store, lambda *event: events.put(event))
        closing.callback(pool.close)
        if store:
            pool.send(data_parcel(progress.prepared))  # once, before every worker's thread wants it
        yield pool
