"""A worker's process. It lives for many tasks, and never talks to MLflow."""

import os
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING

from xaigate.cluster.connection import tracking_variables
from xaigate.cluster.shares import Share
from xaigate.cluster.store import Store, files_in
from xaigate.errors import BadInput, Refused, XaigateError, require
from xaigate.plugins import source_digests
from xaigate.progress import say
from xaigate.steps.folders import code_digest

if TYPE_CHECKING:
    from xaigate.cluster.tasks import Task

# Those that compute a result. The rest may differ.
LIBRARIES = (
    *("numpy", "scipy", "pandas", "pillow", "scikit-image", "scikit-learn", "opencv-python-headless"),
    *("torch", "torchvision", "timm", "onnx", "onnxruntime", "onnxruntime-gpu", "captum", "lime", "shap"),
)
SECONDS_BETWEEN_CHECKPOINTS = 120


@dataclass(frozen=True)
class Briefing:
    run: str
    share: Share
    store: str | None
    scratch: str | None
    project: str  # the key of the plug-ins in the store; without one, the driver's working folder
    workspace: Path  # the driver's
    plugins: Mapping[str, str]  # their digests, by import path

    @property
    def token(self) -> Path:
        """A file of the driver's, by which a worker knows that it sees the same disk."""
        return self.workspace / f".{self.run}"


def versions() -> dict[str, str]:
    found = {name: next((each.version for each in distributions(name=name)), "none") for name in LIBRARIES}
    return {"xaigate's code": code_digest(("**/*.py",), ())[:12], **found}


class Worker:
    def describe(self) -> tuple[str, dict[str, str]]:
        """Takes and gives only plain values, so that a worker with other code can still answer."""
        return socket.gethostname(), versions()

    def set_up(self, briefing: Briefing, node: str) -> Path | None:
        """Returns the node's scratch folder, if there is one to remove afterwards."""
        for name in tracking_variables():
            del os.environ[name]
        self._briefing, self._store = briefing, Store(briefing.store) if briefing.store else None
        if self._store:
            self._node = Path(
                briefing.scratch or tempfile.gettempdir(), f"xaigate-{briefing.run}-{node[:8]}"
            ).absolute()
            self._node.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._own = Path(tempfile.mkdtemp(dir=self._node))
            require(self._store.has(briefing.project), "it does not see the driver's files in ray.store.")
            project = self._store.get(briefing.project, self._node / briefing.project)
            sys.path.insert(0, str(project))
        else:
            project = Path(briefing.project)
            require(
                (project / briefing.token).exists(),
                "it does not see the driver's working folder. Name a store that every node reaches: ray.store=URL",
            )
        os.chdir(project)
        briefing.share.hold()
        theirs = source_digests(briefing.plugins)
        for path, digest in briefing.plugins.items():
            require(theirs.get(path) == digest, f"it lacks the plug-in {path}, or has another version of it.")
        return self._node if self._store else None

    def run(self, task: "Task", keys: Mapping[Path, str]) -> XaigateError | None:
        """A failure is returned, in the words that a local run would use. `keys` are the parcels' in the store."""
        try:
            if self._store:
                self._run_apart(self._store, task, keys)
            else:
                task.run(lambda path: path, self._briefing.workspace)
        except XaigateError as error:
            return error
        except Exception as error:
            return Refused(repr(error))
        return None

    def _run_apart(self, store: Store, task: "Task", keys: Mapping[Path, str]) -> None:
        from xaigate.cluster.tasks import StageTask

        places = {parcel: (self._node if parcel.for_node else self._own) / keys[parcel.path] for parcel in task.parcels}
        for earlier in set(self._own.glob("inputs/[!.]*")) - set(places.values()):
            shutil.rmtree(earlier)
        here = {parcel.path: store.get(keys[parcel.path], place) / parcel.name for parcel, place in places.items()}
        workspace, fingerprint = self._own / "outputs", task.output.name
        checkpoints = _checkpoints(store, f"checkpoints/{fingerprint}", workspace / "unfinished" / fingerprint)
        try:
            with checkpoints if isinstance(task, StageTask) else nullcontext():
                folder = task.run(here.__getitem__, workspace)
                store.put(result_key(folder, workspace), files_in(folder))
        finally:
            shutil.rmtree(workspace, ignore_errors=True)


def result_key(folder: Path, workspace: Path) -> str:
    return folder.relative_to(workspace).as_posix()


@contextmanager
def _checkpoints(store: Store, key: str, folder: Path) -> Iterator[None]:
    """Keeps a copy of `folder` in the store, so that another worker can go on from it."""
    if store.has(key):
        store.get(key, folder)
    over = threading.Event()

    def copy() -> None:
        sent = None
        while not over.wait(SECONDS_BETWEEN_CHECKPOINTS):
            try:
                with suppress(FileNotFoundError):  # the stage has just finished
                    files = {name: file for name, file in files_in(folder).items() if file.suffix != ".partial"}
                    if files and (times := [file.stat().st_mtime for file in files.values()]) != sent:
                        store.put(key, files)
                        sent = times
            except XaigateError as error:
                say(f"A checkpoint was not copied. {error}")

    (copier := threading.Thread(target=copy, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        copier.join()
    store.remove(key)


def refusal(host: str, theirs: Mapping[str, str]) -> BadInput | None:
    """Why a worker that describes itself so may not take part."""
    differences = [
        f"{name} is {theirs.get(name, 'unknown')} there and {version} here"
        for name, version in versions().items()
        if theirs.get(name) != version
    ]
    if not differences:
        return None
    return BadInput(
        f"The worker on {host} is refused: {'; '.join(differences)}. Install the same versions on every node."
    )
