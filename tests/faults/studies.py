"""`xaigate` commands in real processes that meet a fault at a chosen point, and what they leave behind.

The processes are forked from a server that has done the imports, which take longer than the study.
"""

import ctypes
import multiprocessing
import os
import resource
import signal
import sqlite3
import sys
import tempfile
import traceback
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import xaigate

STUDY = """
data.size: 32
data.phantoms.count: 60
models:
  tiny: {use: speck, weights: random}
train.epochs: 1
augs: [none]
explainers:
  lime: {samples: 30}
evaluate.images: 2
sanity.images: 0
tracking.images: false
device: cpu
"""
RUN = ("run", "tiny.yaml")
SETTING = "key LIKE 'settings.%'"
PATIENCE = 600  # seconds; only a failure waits this long
PACKAGE = str(Path(xaigate.__file__).parent)
WRITES = ("os.rename", "shutil.copyfile", "CREATE", "DROP", "INSERT", "UPDATE")
OURS = "cli steps.compare steps.last_run data.building tracking.serving reports.study training.classifier"
THEIRS = "timm torch._dynamo torch.onnx pytest mlflow.store.tracking.sqlalchemy_workspace_store alembic.command"

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload([*(f"xaigate.{name}" for name in OURS.split()), *THEIRS.split()])


@dataclass
class Signal:
    """Sent once, at the first `event` (an audit event or an SQL verb) while xaigate is in the function `inside`."""

    number: int
    event: str
    inside: str
    group: int | None = None  # by default it goes to the process itself
    sent: bool = False

    def __call__(self, event):
        if event == self.event and not self.sent and any(name == self.inside for name, _ in _stack()):
            self.sent = True
            os.killpg(self.group, self.number) if self.group else signal.raise_signal(self.number)


@dataclass
class KillAtNextWrite:
    """SIGKILL at the first rename, copy or uncommitted SQL write whose place in the code is not in `seen` yet."""

    seen: Path

    def __call__(self, event):
        if event in WRITES and (place := f"{event} {_stack()}\n") not in self.seen.read_text():
            with self.seen.open("a") as seen:
                seen.write(place)
            signal.raise_signal(signal.SIGKILL)


def _stack():
    frames = traceback.walk_stack(sys._getframe())
    return [(frame.f_code.co_name, line) for frame, line in frames if frame.f_code.co_filename.startswith(PACKAGE)]


class Command:
    """Starts at once. `mounts_of` is a process whose mount namespace it joins."""

    def __init__(self, folder, *words, faults=(), server=None, largest_file=None, mounts_of=None):
        self.log = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        arguments = folder, words or RUN, self.log.name, faults, server, largest_file, mounts_of
        self.process = forks.Process(target=_run, args=arguments)
        self.process.start()

    def wait(self):
        self.process.join(PATIENCE)
        self.process.kill()
        with self.log:
            self.code, self.said = self.process.exitcode, self.log.read()
        return self


def run(folder, *words, **circumstances):
    return Command(folder, *words, **circumstances).wait()


def _run(folder, words, log, faults, server, largest_file, mounts_of):
    for kind in ("user", "mnt") if mounts_of else ():
        assert ctypes.CDLL(None).setns(os.open(f"/proc/{mounts_of}/ns/{kind}", os.O_RDONLY), 0) == 0
    import torch
    from sqlalchemy import Engine, event

    from tests.formats import speck  # noqa: F401
    from xaigate.cli import main

    torch.set_num_threads(1)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    os.chdir(folder)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.update({"MLFLOW_TRACKING_URI": server} if server else {})
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    for fault in faults:
        sys.addaudithook(lambda name, _, fault=fault: fault(name))
        event.listen(Engine, "after_cursor_execute", lambda *sql, fault=fault: fault(sql[2].split()[0]))
    sys.argv = ["xaigate", *map(str, words)]
    main()


def new_project(folder):
    folder.mkdir(exist_ok=True)
    (folder / "tiny.yaml").write_text(STUDY)
    return folder


def query(folder, sql):
    with closing(sqlite3.connect(folder / "mlflow.db")) as store:
        return store.execute(sql).fetchall()


def statuses(folder):
    return sorted(status for (status,) in query(folder, "SELECT status FROM runs"))


def finished_folders(project):
    """With each one's inode, which making it again would change."""
    steps = ("prepare", "train", "explain", "evaluate", "compare")
    return {path: path.stat().st_ino for step in steps for path in project.glob(f"outputs/{step}/[!.]*")}


def results(project):
    """The bytes of the model, the scores and the findings."""
    patterns = ("train/*/bundle/*", "evaluate/*/scores.parquet", "compare/*/findings.json")
    return [(file.name, file.read_bytes()) for each in patterns for file in sorted(project.glob(f"outputs/{each}"))]


def record(folder):
    """All that the store in `folder` vouches for, read without MLflow: its finished runs, versions and aliases."""
    runs = []
    for (run_id,) in query(folder, "SELECT run_uuid FROM runs WHERE status = 'FINISHED' ORDER BY name"):
        (files,) = folder.glob(f"*/*/{run_id}/artifacts")
        runs.append(
            [
                query(folder, f"SELECT name FROM runs WHERE run_uuid = '{run_id}'"),
                query(folder, f"SELECT key, value FROM params WHERE run_uuid = '{run_id}' AND {SETTING} ORDER BY 1"),
                query(folder, f"SELECT key, step, value FROM metrics WHERE run_uuid = '{run_id}' ORDER BY 1, 2"),
                sorted(file.relative_to(files) for file in files.rglob("*")),
            ]
        )
    versions = "SELECT version, runs.name, runs.status FROM model_versions JOIN runs ON run_id = run_uuid"
    return runs, query(folder, versions), query(folder, "SELECT alias, version FROM registered_model_aliases")
