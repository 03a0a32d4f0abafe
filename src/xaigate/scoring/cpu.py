"""ONNX Runtime on the CPU. One single-threaded call per core keeps each core's tensors in its own cache."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import onnx
import onnxruntime

from xaigate.machine import cores
from xaigate.models.graph import fixed_batch
from xaigate.scoring.perturbations import Perturbations

PIXELS_PER_CALL = 224 * 224


@cache
def _streams(process: int) -> ThreadPoolExecutor:
    """Shared by all models. Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="xaigate-cpu")


class CpuRunner:
    precision, backend = "fp32", "onnxruntime"

    def __init__(self, graph: onnx.ModelProto, size: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        self._input = graph.graph.input[0].name
        self._fixed_batch = fixed_batch(graph)
        self._batch = max(1, PIXELS_PER_CALL // size**2)
        self.provider: str = self._session.get_providers()[0]

    def expect(self, calls: int) -> None:
        """There is one way to score here, whatever the job's size."""

    def logits(self, images: np.ndarray) -> np.ndarray:
        return self._stream(len(images), lambda rows: images[rows].transpose(0, 3, 1, 2).astype(np.float32, order="C"))

    def perturbed_logits(self, job: Perturbations) -> np.ndarray:
        fill = job.fill.astype(np.float32)
        detail = job.image - fill
        regions = job.regions.astype(np.intp)
        return self._stream(len(job.keep), lambda rows: fill + detail * job.keep[rows].take(regions, axis=1))

    def _run(self, pixels: np.ndarray) -> np.ndarray:
        count = len(pixels)
        if self._fixed_batch and count < self._fixed_batch:
            pixels = np.resize(pixels, (self._fixed_batch, *pixels.shape[1:]))
        return self._session.run(None, {self._input: pixels})[0][:count]

    def _stream(self, count: int, compose: Callable[[slice], np.ndarray]) -> np.ndarray:
        batch = self._fixed_batch or min(self._batch, -(-count // cores()))
        starts = iter(range(0, count, batch))
        results: dict[int, np.ndarray] = {}

        def work() -> None:
            for start in starts:
                results[start] = self._run(compose(slice(start, start + batch)))

        try:
            for stream in [_streams(os.getpid()).submit(work) for _ in range(min(cores(), count))]:
                stream.result()
        finally:
            deque(starts, maxlen=0)  # after Ctrl-C or a failure, leave the other streams nothing to do
        return np.concatenate([results[start] for start in sorted(results)])
