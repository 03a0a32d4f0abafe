"""A worker's share of the cluster, and how it is held to it."""

import math
import os
import random
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock

from xaigate.cluster.settings import RaySettings

Node = Mapping[str, float]  # its resources, by Ray's names
_claims: list[FileLock] = []  # held until the process ends


@dataclass(frozen=True)
class Share:
    cpus: int
    gpus: float
    # Training, gradients and BatchNorm statistics differ with torch's number of threads, so it is not the worker's
    # to choose. Where it exceeds `cpus`, the threads take turns on that many cores.
    threads: int

    def room(self, nodes: Sequence[Node]) -> int:
        """For so many workers."""
        return sum(
            min(int(node.get("CPU", 0) // self.cpus), _on_gpus(node, self.gpus) if self.gpus else 2**31)
            for node in nodes
        )

    @property
    def environment(self) -> dict[str, str]:
        """Libraries read these as they load."""
        pools = ("LOKY_MAX_CPU_COUNT", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "NUMBA_NUM_THREADS")
        variables = dict.fromkeys(pools, str(self.cpus)) | {"OMP_NUM_THREADS": str(self.threads)}
        if self.threads > self.cpus:
            variables["OMP_WAIT_POLICY"] = "PASSIVE"  # a spinning thread would hold the core that another needs
        return variables if self.gpus else variables | {"CUDA_VISIBLE_DEVICES": ""}

    def hold(self) -> None:
        """Called in the worker's process."""
        if self.threads > self.cpus and hasattr(os, "sched_setaffinity"):
            chosen = _claim(self.cpus)
            for thread in psutil.Process().threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, chosen)
        import torch

        torch.set_num_threads(self.threads)


def share_of(settings: RaySettings, nodes: Sequence[Node], device: str, threads: int, models: int) -> Share:
    """By default a GPU with its part of the node's cores; on CPUs, the widest workers that still take every model."""
    threads, gpus = settings.threads or threads, settings.gpus
    usable = [node for node in nodes if node.get("CPU", 0) >= 1]
    with_gpus = [node for node in usable if node.get("GPU")]
    if gpus is None:
        gpus = 1 if device == "cuda" or (device == "auto" and with_gpus) else 0
    if settings.cpus:
        return Share(settings.cpus, gpus, threads)
    if gpus:
        cpus = min((int(node["CPU"] // _on_gpus(node, gpus)) for node in with_gpus), default=1)
        return Share(max(1, cpus), gpus, threads)
    sizes = [int(node["CPU"]) for node in usable]
    widest = max(1, min(threads, sum(sizes) // (settings.workers or models)))
    return Share(max(cpus for cpus in range(1, widest + 1) if math.gcd(*sizes) % cpus == 0), 0, threads)


def _on_gpus(node: Node, share: float) -> int:
    return int(node.get("GPU", 0)) * int(1 / share + 1e-9)  # a share cannot span two GPUs


def _claim(count: int) -> list[int]:
    """Cores that no other worker on this machine has, starting with the one that the system found free for us."""
    allowed, current = list(os.sched_getaffinity(0)), psutil.Process().cpu_num()
    allowed.sort(key=lambda core: (core != current, random.random()))
    claimed: list[int] = []
    for core in allowed:
        with suppress(OSError):  # taken
            if len(claimed) < count:
                lock = FileLock(Path(tempfile.gettempdir(), f"xaigate-{os.getuid()}-core-{core}.lock"), blocking=False)
                lock.acquire()
                _claims.append(lock)
                claimed.append(core)
    return list(dict.fromkeys(claimed + allowed))[:count]
