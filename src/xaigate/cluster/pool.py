"""Long-lived workers on a Ray cluster, each fed by a thread of the driver."""

import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from xaigate.cluster.settings import RaySettings
from xaigate.cluster.shares import Node
from xaigate.cluster.store import Store
from xaigate.cluster.tasks import Parcel, Task
from xaigate.cluster.worker import Briefing, Worker, refusal, result_key
from xaigate.errors import BadInput, Refused, ServiceFailed, XaigateError
from xaigate.progress import say
from xaigate.steps.folders import digest_of, files_digest

IDLE_SECONDS, SECONDS_TO_TIDY = 60, 10


def nodes() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


class Pool:
    """`finished` is called, from any thread, when a task's folder is in the driver's workspace or it has failed."""

    def __init__(
        self,
        settings: RaySettings,
        briefing: Briefing,
        store: Store | None,
        finished: Callable[[Task, Exception | None], None],
    ) -> None:
        self._settings, self._briefing, self._store, self._finished = settings, briefing, store, finished
        share = briefing.share
        self._actor = ray.remote(num_cpus=share.cpus, num_gpus=share.gpus, runtime_env={"env_vars": share.environment})(
            _Actor
        )
        self._changed = threading.Condition()
        self._waiting: dict[Path, deque[Task]] = {}  # by group
        self._workers: dict[Any, Path | None] = {}  # every actor, with the group of the task that it is on
        self._ready: set[Any] = set()
        self._losses: Counter[Path] = Counter()
        self._scratch: dict[str, Path] = {}  # by node
        self._threads: list[threading.Thread] = []
        self._fault: Exception | None = None
        self._closed, self._last_served = False, time.monotonic()
        self.send = lru_cache(maxsize=1024)(self._send)

    def submit(self, task: Task) -> None:
        with self._changed:
            self._waiting.setdefault(task.group, deque()).append(task)
            self._changed.notify()

    def withdraw(self, group: Path) -> list[Task]:
        """The group's tasks that no worker has begun."""
        with self._changed:
            return list(self._waiting.pop(group, ()))

    def tend(self) -> None:
        """Call it often. It starts workers where there is room and work, and raises what must stop the run."""
        if self._fault:
            raise self._fault
        room = self._settings.workers or max(1, self._briefing.share.room(nodes()))
        with self._changed:
            if self._ready or not self._waiting:
                self._last_served = time.monotonic()
            tasks = sum(map(len, self._waiting.values())) + sum(map(bool, self._workers.values()))
            for _ in range(min(room, tasks) - len(self._workers)):
                self._workers[actor := self._actor.remote()] = None
                self._threads.append(threading.Thread(target=self._serve, args=[actor], daemon=True))
                self._threads[-1].start()
        if time.monotonic() - self._last_served > self._settings.wait:
            share = self._briefing.share
            raise ServiceFailed(
                f"For {self._settings.wait:g} s (ray.wait) the cluster has given no worker with ray.cpus={share.cpus} "
                f"and ray.gpus={share.gpus:g}. Finished work is kept."
            )

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            actors = list(self._workers)
        for actor in actors:
            ray.kill(actor)
        deadline = time.monotonic() + SECONDS_TO_TIDY
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        remove: Any = ray.remote(num_cpus=0, max_retries=0)(lambda folder: shutil.rmtree(folder, ignore_errors=True))
        removals = [
            remove.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote(folder)
            for node, folder in self._scratch.items()
        ]
        for removal in removals:
            with suppress(RayError):  # a lost node's cannot be removed
                ray.get(removal, timeout=SECONDS_TO_TIDY)

    def _serve(self, actor: Any) -> None:
        task = None
        try:
            self._greet(actor)
            while task := self._take(actor, task):
                failure = self._carry_out(actor, task)
                self._finished(task, failure)
                if failure and self._briefing.share.gpus:  # after some errors CUDA is unusable in that process
                    break
        except RayError as error:
            if task and not self._closed:
                self._lose(task, error)
        except Exception as error:
            self._fault = error
        finally:
            with self._changed:
                del self._workers[actor]
                self._ready.discard(actor)
            if not self._closed:
                ray.kill(actor)

    def _greet(self, actor: Any) -> None:
        host = "a node"
        try:
            host, versions = ray.get(actor.describe.remote())
            if refused := refusal(host, versions):
                raise refused
            node = ray.get(actor.node.remote())
            if scratch := ray.get(actor.set_up.remote(self._briefing, node)):
                self._scratch[node] = scratch
        except RayTaskError as error:
            kind = ServiceFailed if isinstance(error.cause, ServiceFailed) else BadInput
            raise kind(f"The worker on {host} is refused: {error.cause}") from None
        except ActorDiedError as error:
            if error.actor_init_failed:
                raise BadInput(f"A worker could not start. Is the same xaigate on every node?\n{error}") from None
            raise
        with self._changed:
            self._ready.add(actor)

    def _take(self, actor: Any, last: Task | None) -> Task | None:
        """More of the group whose model the worker has open, or else the oldest that has the fewest workers."""
        with self._changed:
            self._workers[actor] = None
            if not self._changed.wait_for(lambda: self._waiting or self._closed, IDLE_SECONDS) or self._closed:
                return None
            if last and last.group in self._waiting:
                group = last.group
            else:
                group = min(self._waiting, key=Counter(self._workers.values()).__getitem__)
            task = self._waiting[group].popleft()
            if not self._waiting[group]:
                del self._waiting[group]
            self._workers[actor] = group
            return task

    def _carry_out(self, actor: Any, task: Task) -> Exception | None:
        try:
            if not self._store:
                return ray.get(actor.run.remote(task, {}))
            key = result_key(task.output, self._briefing.workspace)
            if not self._store.has(key):  # an earlier run, or a worker just before it was lost, may have left it
                keys = {parcel.path: self.send(parcel) for parcel in task.parcels}
                if failure := ray.get(actor.run.remote(task, keys)):
                    return failure
            self._store.get(key, task.output)
        except RayTaskError as error:
            return Refused(repr(error.cause))
        except XaigateError as error:
            return error
        return None

    def _lose(self, task: Task, error: RayError) -> None:
        self._losses[task.output] += 1
        cause = " ".join(str(error).split())[:600]
        if (losses := self._losses[task.output]) > self._settings.retries:
            self._finished(task, ServiceFailed(f"Its worker was lost {losses} times (see ray.retries). Last: {cause}"))
        else:
            say(f"A worker was lost ({type(error).__name__}). Its task goes to another.")
            self.submit(task)

    def _send(self, parcel: Parcel) -> str:
        assert self._store
        return send(self._store, parcel.files)


def send(store: Store, files: dict[str, Path]) -> str:
    """Under a key made of their contents: one fingerprint can stand for different weights on different machines."""
    key = f"inputs/{digest_of([list(files), files_digest(files.values())])}"
    if not store.has(key):
        store.put(key, files)
    return key


class _Actor(Worker):
    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def __repr__(self) -> str:
        return "worker"  # Ray puts it before each line that the worker prints
