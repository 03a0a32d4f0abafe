"""ONNX Runtime on the CPU. One single-threaded call per core keeps each core's tensors in its own cache."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property, partial
from math import ceil

import numpy as np
import onnx
import onnxruntime

from xaigate.machine import cores
from xaigate.models.graph import fixed_batch
from xaigate.scoring.early.tables import EarlyLayers
from xaigate.scoring.nodes import pooling_first
from xaigate.scoring.perturbations import Perturbations

PIXELS_PER_CALL = 224 * 224
MOST_TO_A_TABLE = 4096  # perturbations


@cache
def _streams(process: int) -> ThreadPoolExecutor:
    """Shared by all models. Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="xaigate-cpu")


class CpuRunner:
    precision, backend, provider = "fp32", "onnxruntime", "CPUExecutionProvider"

    def __init__(self, graph: onnx.ModelProto, size: int) -> None:
        self._graph, self._size = pooling_first(graph), size
        self._whole = self._open(self._graph)
        self._after: dict[str, onnxruntime.InferenceSession] = {}
        self._fixed_batch = fixed_batch(graph)
        self._batch = max(1, PIXELS_PER_CALL // size**2)

    def expect(self, calls: int) -> None:
        """Nothing is compiled here, whatever the job's size."""

    def logits(self, images: np.ndarray) -> np.ndarray:
        def planes(rows: slice) -> np.ndarray:
            return images[rows].transpose(0, 3, 1, 2).astype(np.float32, order="C")

        return self._stream(self._whole, len(images), planes)

    def perturbed_logits(self, job: Perturbations) -> np.ndarray:
        parts = np.array_split(job.keep, ceil(len(job.keep) / MOST_TO_A_TABLE))
        return np.concatenate([self._perturbed(replace(job, keep=keep)) for keep in parts])

    def _perturbed(self, job: Perturbations) -> np.ndarray:
        count, early = len(job.keep), self._early  # read once: two threads may each have made one
        if plan := early.plan(job):
            cut = list(plan)[-1]
            if cut.name not in self._after:
                self._after[cut.name] = self._open(early.rest(cut))
            table = early.fill(job, plan, _in_parallel)
            return self._stream(self._after[cut.name], count, partial(table.features, count=count, side=cut.side))
        fill = job.fill.astype(np.float32)
        detail, regions = job.image - fill, job.regions.astype(np.intp)
        return self._stream(self._whole, count, lambda rows: fill + detail * job.keep[rows].take(regions, axis=1))

    @cached_property
    def _early(self) -> EarlyLayers:
        return EarlyLayers(self._graph, self._size)

    def _open(self, graph: onnx.ModelProto) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(graph.SerializeToString(), options, [self.provider])

    def _stream(
        self, session: onnxruntime.InferenceSession, count: int, compose: Callable[[slice], np.ndarray]
    ) -> np.ndarray:
        share = ceil(count / cores())  # cut into equal calls, so that no core waits for another at the end
        batch, name = self._fixed_batch or ceil(share / ceil(share / self._batch)), session.get_inputs()[0].name
        results: dict[int, np.ndarray] = {}

        def run(start: int) -> None:
            fed = compose(slice(start, start + batch))
            padded = np.resize(fed, (batch, *fed.shape[1:])) if self._fixed_batch and len(fed) < batch else fed
            results[start] = session.run(None, {name: padded})[0][: len(fed)]

        _in_parallel(run, range(0, count, batch))
        return np.concatenate([results[start] for start in sorted(results)])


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
