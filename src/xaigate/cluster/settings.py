"""Where a study runs. None of it enters a fingerprint."""

import difflib
import importlib.util
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xaigate.config.typed import below, keys_of, typed
from xaigate.errors import require, unknown, without_passwords

EXECUTORS = ("local", "ray")


@dataclass(frozen=True)
class RaySettings:
    address: str | None = None  # HOST:PORT or auto; None starts a Ray of its own on loopback
    store: str | None = None  # an fsspec URL; None: every worker sees the driver's working folder
    workers: int | None = None  # None: as many as the cluster has room for
    cpus: int | None = None  # of a worker
    gpus: float | None = None  # of a worker; None: 1 if the cluster has any
    threads: int | None = None  # torch's on the CPU; None: as many as a local run on the driver has
    retries: int = 3  # of a task whose worker was lost
    wait: float = 600  # seconds without any worker, after which the run stops
    scratch: str | None = None  # on each node, for what it fetches; None: its temporary folder
    files: tuple[str, ...] = ()  # that plug-ins read, in the working folder

    def __post_init__(self) -> None:
        for name in ("workers", "cpus", "threads", "wait"):
            require((value := getattr(self, name)) is None or value > 0, f"ray.{name} must be positive, not {value}.")
        require(self.retries >= 0, f"ray.retries cannot be negative: {self.retries}.")
        require(
            not self.gpus or 0.01 <= self.gpus <= 1,
            f"ray.gpus is a worker's share of one GPU, from 0.01 to 1, or 0 for none; not {self.gpus}.",
        )
        parts = re.fullmatch(r"[^/@\s]+:(\d{1,5})", self.address or "")
        require(
            self.address in (None, "auto") or (parts and int(parts[1]) < 2**16),
            f"ray.address is the head's HOST:PORT, or auto; not {without_passwords(str(self.address))}. "
            "Run xaigate on one of the cluster's nodes.",
        )
        for name in self.files:
            require(
                Path(name).exists() and not Path(name).is_absolute() and ".." not in Path(name).parts,
                f"ray.files takes files and folders inside the working folder, by relative path, and {name} is none.",
            )


KEYS = ("executor", *keys_of(RaySettings, "ray."))


def split_executor(overrides: Mapping[str, Any]) -> tuple[RaySettings | None, dict[str, Any]]:
    """Ray's settings, or None for a local run; and the overrides that are the study's."""
    for key in overrides:
        if key not in KEYS and (key.partition(".")[0] == "ray" or difflib.get_close_matches(key, KEYS, cutoff=0.85)):
            raise unknown("setting", key, KEYS)
    rest = {key: value for key, value in overrides.items() if key not in KEYS}
    executor, options = str(overrides.get("executor", "local")), below(overrides, "ray")
    if executor not in EXECUTORS:
        raise unknown("executor", executor, EXECUTORS)
    if executor == "local":
        require(not options, f"ray.{next(iter(options), '')} takes effect only with executor=ray.")
        return None, rest
    settings = typed(RaySettings, options, "ray")
    require(
        importlib.util.find_spec("ray"),
        "executor=ray needs Ray. Install xaigate with its extra `ray`; in a checkout: pip install -e '.[ray]'",
    )
    require(not (settings.gpus and rest.get("device") == "cpu"), "ray.gpus asks for GPUs, but device=cpu uses none.")
    return settings, rest
