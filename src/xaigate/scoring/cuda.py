"""Scoring on CUDA. Perturbations are composed on the device, straight into the network's input."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Literal, TypeVar

import numpy as np
import onnx
import torch

from xaigate.errors import BadInput
from xaigate.models.graph import fixed_batch
from xaigate.progress import say
from xaigate.scoring.device import Backend, Precision
from xaigate.scoring.fused import Program
from xaigate.scoring.lanes import PROVIDER, FusedLane, Lane, RuntimeLane
from xaigate.scoring.operations import Unsupported
from xaigate.scoring.perturbations import Perturbations
from xaigate.scoring.precision import TOLERANCE, attribution_error

Result = TypeVar("Result")
Path = Literal["fp32", "fp16", "fused"]
SMALL_BATCH, LARGE_BATCH = 50, 250
# About what ONNX Runtime scores while the fused backend's kernels compile for the first time.
CALLS_THAT_REPAY_COMPILING = 50_000

# ONNX Runtime keeps a captured CUDA graph per thread, and a capture fails if another thread uses the device.
_device_thread = ThreadPoolExecutor(1, thread_name_prefix="xaigate-cuda")
_stream = cache(torch.cuda.Stream)


class CudaRunner:
    provider = PROVIDER

    def __init__(self, graph: onnx.ModelProto, size: int, classes: int, precision: Precision, backend: Backend) -> None:
        self._graph, self._size, self._classes = graph, size, classes
        self._lanes: dict[tuple[int, Path], Lane] = {}
        self._program = cache(partial(Program, graph, "cuda"))
        self._most_at_once = LARGE_BATCH
        self._asked_precision, self._asked_backend = precision, backend
        self._fuse = backend == "fused"
        self._path: Path | None = "fp32" if precision == "fp32" else None  # None until perturbations decide
        _on_device(lambda: self._lane(1, "fp32"))

    @property
    def precision(self) -> str:
        return {None: "auto", "fp32": "fp32"}.get(self._path, "fp16")

    @property
    def backend(self) -> str:
        return "fused" if self._path == "fused" else "onnxruntime"

    def expect(self, calls: int) -> None:
        if self._asked_backend == self._asked_precision == "auto" and calls >= CALLS_THAT_REPAY_COMPILING:
            self._fuse, self._path = True, self._path if self._fuse else None

    def logits(self, images: np.ndarray) -> np.ndarray:
        """Always ONNX Runtime in fp32, so that a file gets the same probabilities everywhere."""

        def upload(rows: slice, pixels: torch.Tensor) -> None:
            pixels.copy_(torch.tensor(images[rows], device="cuda").permute(0, 3, 1, 2))

        return _on_device(lambda: self._lane(1, "fp32").run(len(images), upload))

    def perturbed_logits(self, job: Perturbations) -> np.ndarray:
        logits = _on_device(lambda: self._by_earned_path(job))
        job.progress(len(logits))
        return logits

    def _by_earned_path(self, job: Perturbations) -> np.ndarray:
        self._path = self._path or self._choose(job)
        logits = self._perturbed(job, self._path)
        if self._path != "fp32" and not np.isfinite(logits).all():
            self._path = "fp32"
            return self._perturbed(job, "fp32")
        return logits

    def _choose(self, job: Perturbations) -> Path:
        """Half precision, fused or not, must give the attributions of the ONNX graph in fp32."""
        candidates: tuple[Path, ...] = ("fused", "fp16") if self._fuse else ("fp16",)
        path = next(filter(self._starts, candidates), None)
        if path is None:
            return "fp32"
        error = attribution_error(job, partial(self._perturbed, path="fp32"), partial(self._perturbed, path=path))
        return path if error < TOLERANCE else "fp32"

    def _starts(self, path: Path) -> bool:
        try:
            self._lane(1, path)
        except Exception as error:  # an operator without such a kernel, no Triton, or no C compiler for it
            if path == self._asked_backend:
                raise BadInput(f"backend=fused cannot run this model: {error}. Use backend=auto.") from error
            if not isinstance(error, Unsupported):
                say(f"Scoring without the {path} path, which did not start: {error}")
            return False
        return True

    def _perturbed(self, job: Perturbations, path: Path) -> np.ndarray:
        lane = self._lane(len(job.keep), path)
        image, fill, regions, keep = (
            torch.tensor(array, device="cuda") for array in (job.image, job.fill, job.regions, job.keep)
        )
        image, fill, regions = image.float(), fill.float(), regions.long()
        return lane.run(len(keep), lambda rows, pixels: torch.where(keep[rows][:, regions], image, fill, out=pixels))

    def _lane(self, count: int, path: Path) -> Lane:
        """The batch is halved for as long as memory runs out."""
        while True:
            wanted = LARGE_BATCH if count >= 3 * LARGE_BATCH else SMALL_BATCH
            batch = fixed_batch(self._graph) or min(wanted, self._most_at_once)
            try:
                if (batch, path) not in self._lanes:
                    self._lanes[batch, path] = (
                        FusedLane(self._program(), batch, self._size)
                        if path == "fused"
                        else RuntimeLane(self._graph, batch, self._size, self._classes, half=path == "fp16")
                    )
                return self._lanes[batch, path]
            except Exception as error:
                out_of_memory = any(sign in str(error) for sign in ("out of memory", "Failed to allocate"))
                if not out_of_memory or batch == 1 or fixed_batch(self._graph):
                    raise
            self._most_at_once = batch // 2
            self._lanes.clear()
            torch.cuda.empty_cache()

    def __del__(self) -> None:
        # Freeing device memory from another thread would break a capture in progress.
        with contextlib.suppress(RuntimeError):  # at exit the thread is already gone
            _device_thread.submit(self._lanes.clear)


def _on_device(work: Callable[[], Result]) -> Result:
    def on_stream() -> Result:
        with torch.cuda.stream(_stream()):
            return work()

    return _device_thread.submit(on_stream).result()
