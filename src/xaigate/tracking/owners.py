"""Every run that xaigate has open names its owner, so that a dead owner's run can be told from a live one's.

The owner holds a lock file. Whoever finds that file free has proof of its death, whatever became of its process id.
Other hosts cannot see the file, so the owner also reports in, and they wait for a day of silence.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PROJECT_ENTRY_POINT, MLFLOW_SOURCE_NAME, MLFLOW_USER

from xaigate.tracking.store import connect, lock_path, require_answer, store_errors

OWNER, SEEN = "xaigate.owner", "xaigate.seen"
REPORT_SECONDS = 600
LONGEST_SILENCE = 24 * 3600
LAUNCH = (MLFLOW_USER, MLFLOW_SOURCE_NAME, MLFLOW_PROJECT_ENTRY_POINT)


@contextmanager
def running(client: MlflowClient, experiment: str, run_id: str | None = None) -> Iterator[str]:
    """A new run, or the run `run_id`, which ends as the block does."""
    tags = {OWNER: uuid.uuid4().hex, SEEN: str(int(time.time()))}
    lock = _lock_of(tags[OWNER])
    with FileLock(lock):
        with store_errors():
            if run_id:
                client.log_batch(run_id, tags=[RunTag(*tag) for tag in tags.items()])
                client.update_run(run_id, "RUNNING")
            else:
                run_id = client.create_run(experiment, tags=tags).info.run_id
        try:
            with _reporting_in(client, run_id):
                yield run_id
        except BaseException as error:
            # If the store itself has failed, the lock file stays for the next command to find.
            with suppress(Exception):
                require_answer()
                if client.get_run(run_id).info.status != "FINISHED":
                    client.set_terminated(run_id, _status_after(error))
                lock.unlink()
            raise
        with store_errors():
            client.set_terminated(run_id)
        lock.unlink(missing_ok=True)


@contextmanager
def taking_over(run_id: str) -> Iterator[None]:
    """The run that `mlflow run` has opened. That command leaves it RUNNING when it is killed."""
    client = connect()
    with store_errors():
        experiment = client.get_run(run_id).info.experiment_id
    with running(client, experiment, run_id):
        yield


@store_errors()
def close_abandoned(client: MlflowClient) -> None:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    for run in client.search_runs(experiments, "status = 'RUNNING'"):
        # The lock may be held, and the run or its lock file may be another user's.
        with suppress(OSError, MlflowException):
            owner = run.data.tags.get(OWNER, "")
            if owner.isalnum() and (lock := _lock_of(owner)).exists():
                with FileLock(lock, blocking=False):
                    _close(client, run)
                    lock.unlink()
            elif _silence(run) > LONGEST_SILENCE and _is_ours(client, run):
                _close(client, run)


def _lock_of(owner: str) -> Path:
    return lock_path(f"{owner}.lock")


def _status_after(error: BaseException) -> str:
    if isinstance(error, SystemExit) and isinstance(code := error.code or 0, int):
        return "FINISHED" if code == 0 else "KILLED" if code > 128 else "FAILED"
    return "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"


@contextmanager
def _reporting_in(client: MlflowClient, run_id: str) -> Iterator[None]:
    done = threading.Event()

    def report() -> None:
        while not done.wait(REPORT_SECONDS):
            with suppress(MlflowException):
                client.set_tag(run_id, SEEN, str(int(time.time())))
                if client.get_run(run_id).info.status == "KILLED" and not done.is_set():  # after a day's sleep
                    client.update_run(run_id, "RUNNING")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _silence(run: Run) -> float:
    seen = run.data.tags.get(SEEN, "")
    return time.time() - (int(seen) if seen.isdecimal() else run.info.start_time / 1000)


def _is_ours(client: MlflowClient, run: Run) -> bool:
    """`mlflow run` may be killed before xaigate has started. Its run is then known by another launch that got there."""
    tags = run.data.tags
    if OWNER in tags or "xaigate.step" in tags:
        return True
    if MLFLOW_PROJECT_ENTRY_POINT not in tags:
        return False
    launches = client.search_runs(
        [run.info.experiment_id], f"tags.`{OWNER}` != '' and tags.`{MLFLOW_PROJECT_ENTRY_POINT}` != ''"
    )
    return any(all(other.data.tags.get(key) == tags.get(key) for key in LAUNCH) for other in launches)


def _close(client: MlflowClient, run: Run) -> None:
    """Unless it has ended, reported in or found a new owner since it was listed."""
    now = client.get_run(run.info.run_id)
    if now.info.status == "RUNNING" and all(now.data.tags.get(key) == run.data.tags.get(key) for key in (OWNER, SEEN)):
        client.set_terminated(run.info.run_id, "KILLED")
