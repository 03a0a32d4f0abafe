"""Scoring on the CPU. One single-threaded call per core keeps each core's tensors in its own cache."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from math import ceil, prod

import numpy as np
import onnx

from xaigate.machine import cores
from xaigate.models.graph import Signature, fixed_batch
from xaigate.progress import say
from xaigate.scoring.class_token import first_token_only
from xaigate.scoring.device import Precision
from xaigate.scoring.early.layers import Layer
from xaigate.scoring.early.pieces import Pieces
from xaigate.scoring.early.tables import EarlyLayers
from xaigate.scoring.nodes import pooling_first
from xaigate.scoring.perturbations import Perturbations, Progress, ignore
from xaigate.scoring.precision import SPOT_CHECKS, TOLERANCE, output_error
from xaigate.scoring.sessions import PROVIDER, Bfloat16, Exact, has_bfloat16

PIXELS_PER_CALL = 2 * 224**2
MOST_TO_A_TABLE = 4096  # perturbations
# Less than these does not repay compiling for bf16 and checking it.
FEWEST_CALLS_FOR_BF16, FEWEST_PIXELS_FOR_BF16, FEWEST_WEIGHTS_FOR_BF16 = 450, 200 * 224**2, 5_000_000
Compose = Callable[[slice], np.ndarray]


@dataclass(frozen=True)
class _Route:
    """From some layer to the logits."""

    sessions: Sequence[Callable[[np.ndarray], np.ndarray]]
    batch: int
    is_fixed: bool  # takes only that batch

    def logits(self, compose: Compose, rows: range, progress: Progress = ignore) -> np.ndarray:
        share = ceil(len(rows) / cores())  # cut into equal calls, so that no core waits for another at the end
        batch = self.batch if self.is_fixed else ceil(share / ceil(share / self.batch))
        results: dict[int, np.ndarray] = {}

        def run(start: int) -> None:
            fed = compose(slice(start, min(start + batch, rows.stop)))
            values = np.resize(fed, (batch, *fed.shape[1:])) if self.is_fixed and len(fed) < batch else fed
            for session in self.sessions:
                values = session(values)
            results[start] = values[: len(fed)]
            progress(len(fed))

        _in_parallel(run, rows[::batch])
        return np.concatenate([results[start] for start in sorted(results)])


class CpuRunner:
    """Each job earns bf16 for itself, so its answer depends on no job before it."""

    provider = PROVIDER

    def __init__(self, graph: onnx.ModelProto, signature: Signature, precision: Precision) -> None:
        self._signature, self._pixels = signature, signature.preprocessing.size**2
        self._pieces = Pieces(first_token_only(pooling_first(graph)), signature.preprocessing.size)
        self._early = EarlyLayers(self._pieces.early, self._pieces.weights)
        self._fixed_batch, self._batch = fixed_batch(graph), max(1, PIXELS_PER_CALL // self._pixels)
        weights = sum(prod(tensor.dims) for tensor in graph.graph.initializer)
        self._may_round = precision == "auto" and weights >= FEWEST_WEIGHTS_FOR_BF16
        self._sessions: dict[tuple[Layer, bool], Exact | Bfloat16] = {}
        self._opening = threading.Lock()
        self._used_bf16 = False
        self._whole = self._route(self._pieces.image)

    @property
    def precision(self) -> str:
        return "bf16" if self._used_bf16 else "fp32"

    @property
    def backend(self) -> str:
        return "openvino" if self._used_bf16 else "onnxruntime"

    def expect(self, calls: int) -> None:
        self._used_bf16 = False

    def logits(self, images: np.ndarray) -> np.ndarray:
        def planes(rows: slice) -> np.ndarray:
            return images[rows].transpose(0, 3, 1, 2).astype(np.float32, order="C")

        return self._whole.logits(planes, range(len(images)))

    def perturbed_logits(self, job: Perturbations) -> np.ndarray:
        parts = np.array_split(job.keep, ceil(len(job.keep) / MOST_TO_A_TABLE))
        return np.concatenate([self._perturbed(replace(job, keep=keep)) for keep in parts])

    def _perturbed(self, job: Perturbations) -> np.ndarray:
        start, compose = self._first_layers(job)
        rows, route = range(len(job.keep)), self._route(start)
        rounding = self._rounding_route(job, start)
        if rounding is None:
            return route.logits(compose, rows, job.progress)
        first = route.logits(compose, rows[:SPOT_CHECKS], job.progress)
        rounded = rounding.logits(compose, rows[:SPOT_CHECKS])
        if output_error(first, rounded, self._signature) < TOLERANCE:
            first, route, self._used_bf16 = rounded, rounding, True
        return np.concatenate([first, route.logits(compose, rows[SPOT_CHECKS:], job.progress)])

    def _first_layers(self, job: Perturbations) -> tuple[Layer, Compose]:
        """The deepest layer that a table gives, which is always in fp32, or else the image; and its values."""
        if plan := self._early.plan(job):
            cut, table = list(plan)[-1], self._early.fill(job, plan, _in_parallel)
            return cut, partial(table.features, side=cut.side)
        fill = job.fill.astype(np.float32)
        detail, regions = job.image - fill, job.regions.astype(np.intp)
        return self._pieces.image, lambda rows: fill + detail * job.keep[rows].take(regions, axis=1)

    def _rounding_route(self, job: Perturbations, start: Layer) -> _Route | None:
        count = len(job.keep)
        pays = count >= FEWEST_CALLS_FOR_BF16 and count * self._pixels >= FEWEST_PIXELS_FOR_BF16
        if not (self._may_round and job.averaged and pays and has_bfloat16()):
            return None
        try:
            return self._route(start, bf16=True)
        except Exception as error:  # OpenVINO's errors share no base class
            self._may_round = False
            say(f"Scoring in fp32, since OpenVINO cannot run this model: {error}")
            return None

    def _route(self, start: Layer, bf16: bool = False) -> _Route:
        batch, sessions = self._fixed_batch or self._batch, []
        with self._opening:
            for first in self._pieces.starts_from(start):
                if (first, bf16) not in self._sessions:
                    graph, shape = self._pieces.piece(first), (batch, *self._pieces.fed_shape(first))
                    self._sessions[first, bf16] = Bfloat16(graph, shape) if bf16 else Exact(graph)
                sessions.append(self._sessions[first, bf16])
        return _Route(sessions, batch, is_fixed=bf16 or self._fixed_batch is not None)


@cache
def _streams(process: int) -> ThreadPoolExecutor:
    """Shared by all models. Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="xaigate-cpu")


def _in_parallel(work: Callable[[int], None], items: Sequence[int]) -> None:
    left = iter(items)

    def stream() -> None:
        for item in left:
            work(item)

    try:
        for running in [_streams(os.getpid()).submit(stream) for _ in range(min(cores(), len(items)))]:
            running.result()
    finally:
        deque(left, maxlen=0)  # after Ctrl-C or a failure, leave the other streams nothing to do
