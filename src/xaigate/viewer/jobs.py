"""Long work, done one piece at a time, with progress counted in model calls."""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np
from fastapi import HTTPException

from xaigate.errors import BadInput, XaigateError
from xaigate.progress import say
from xaigate.scoring.classifier import Classifier
from xaigate.viewer.shelf import Shelf

MOST_UNFINISHED, MOST_KEPT = 8, 64
SECONDS_KEPT, SECONDS_TO_RUN = 600, 1800
UPDATES, FEWEST_CALLS_AT_ONCE = 20, 64
State = Literal["waiting", "running", "done", "failed"]


class Cancelled(Exception):
    pass


@dataclass
class Job:
    image: str
    expected_calls: int  # 0 if the method does not work by calling the model
    work: Callable[["Job"], Any] | None  # None once it is cancelled, so that the queue holds no pixels
    state: State = "waiting"
    calls: int = 0
    extremes: list[np.ndarray] = field(default_factory=list)  # of the probabilities with regions hidden
    result: Any = None
    fault: str | None = None
    future: Future | None = None
    started: float = 0.0
    queued: float = field(default_factory=time.monotonic)

    def count(self, calls: int) -> None:
        self.calls += calls
        if self.work is None:
            raise Cancelled
        if time.monotonic() - self.started > SECONDS_TO_RUN:
            raise BadInput(f"Stopped after {SECONDS_TO_RUN // 60} minutes. Start the viewer with fewer samples.")

    def swing(self, target: int) -> float | None:
        """How far hiding regions moved a class's probability; None if none were hidden."""
        return float(np.ptp(self.extremes, axis=0)[target]) if self.extremes else None

    def watching(self, model: Classifier) -> Classifier:
        return cast(Classifier, _Watched(model, self)) if self.expected_calls else model


class _Watched:
    """Stands in for a model, so that a job can be followed and stopped."""

    def __init__(self, model: Classifier, job: Job) -> None:
        self._model, self._job = model, job

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def predict(self, images: np.ndarray) -> np.ndarray:
        return self._in_parts(self._model.predict, images)

    def classify(self, images: np.ndarray) -> np.ndarray:
        return self._in_parts(self._model.classify, images)

    def score(self, *perturbations: np.ndarray, averaged: bool = False) -> np.ndarray:
        before = self._job.calls
        found = self._model.score(*perturbations, averaged=averaged, progress=self._job.count)
        self._job.count(before + len(found) - self._job.calls)  # those that were not scored again
        self._job.extremes += [found.min(axis=0), found.max(axis=0)]
        return found

    def _in_parts(self, call: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
        at_once = max(FEWEST_CALLS_AT_ONCE, self._job.expected_calls // UPDATES)
        answers = []
        for part in np.array_split(rows, max(1, len(rows) // at_once)):
            answers.append(call(part))
            self._job.count(len(part))
        return np.concatenate(answers)


class Jobs:
    def __init__(self) -> None:
        self.shelf: Shelf[Job] = Shelf(MOST_KEPT, SECONDS_KEPT)
        self._worker = ThreadPoolExecutor(1)  # the scorer already uses every core
        self._places = threading.Semaphore(MOST_UNFINISHED)

    def start(self, job: Job) -> str:
        if not self._places.acquire(blocking=False):
            raise HTTPException(429, f"{MOST_UNFINISHED} explanations are under way already.", {"Retry-After": "5"})
        job.future = self._worker.submit(self._run, job)
        job.future.add_done_callback(lambda _: self._places.release())
        return self.shelf.put(job)

    def ahead_of(self, job: Job) -> int:
        others = self.shelf.held().values()
        return sum(other.state in ("waiting", "running") and other.queued < job.queued for other in others)

    def cancel(self, name: str) -> None:
        if (job := self.shelf.drop(name)) and job.future:
            job.work = None
            job.future.cancel()

    def cancel_where(self, unwanted: Callable[[Job], bool]) -> None:
        for name, job in self.shelf.held().items():
            if unwanted(job):
                self.cancel(name)

    def _run(self, job: Job) -> None:
        try:
            job.state, job.started = "running", time.monotonic()
            if work := job.work:
                job.result, job.state = work(job), "done"
        except Cancelled:
            pass
        except XaigateError as fault:
            job.fault, job.state = str(fault), "failed"
        except Exception:  # an explainer may be the user's own code; its error could name paths on this machine
            say(traceback.format_exc())
            job.fault, job.state = "The explainer failed. The viewer's terminal shows why.", "failed"
