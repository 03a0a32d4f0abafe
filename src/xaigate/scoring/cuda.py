"""ONNX Runtime on CUDA. Perturbations are composed on the device, straight into the graph's bound input."""

import contextlib
import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from xaigate.errors import ServiceFailed
from xaigate.models.graph import BATCH, fixed_batch
from xaigate.scoring.perturbations import Perturbations
from xaigate.scoring.precision import half_precision_error

Result = TypeVar("Result")
PROVIDER = "CUDAExecutionProvider"
SMALL_BATCH, LARGE_BATCH = 50, 250
# Free memory, per input pixel, below which the large batch is not worth the risk.
BYTES_PER_PIXEL = 1200
HALF_PRECISION_TOLERANCE = 0.02

# ONNX Runtime keeps a captured CUDA graph per thread, and a capture fails if another thread uses the device.
_device_thread = ThreadPoolExecutor(1, thread_name_prefix="xaigate-cuda")


@cache
def _stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


class _Lane:
    """A session of one batch size and precision, bound to fixed tensors: a new shape would make cuDNN plan again."""

    def __init__(self, graph: onnx.ModelProto, batch: int, size: int, classes: int, half: bool) -> None:
        self.pixels = torch.zeros(batch, 3, size, size, device="cuda")
        self.logits = torch.zeros(batch, classes, device="cuda")
        if half:
            graph = convert_float_to_float16(copy.deepcopy(graph), keep_io_types=True)
            OnnxModel.graph_topological_sort(graph.graph)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        options.add_free_dimension_override_by_name(BATCH, batch)
        tuning = {
            "device_id": torch.cuda.current_device(),
            "user_compute_stream": str(_stream().cuda_stream),
            "cudnn_conv_algo_search": "HEURISTIC",
            "arena_extend_strategy": "kSameAsRequested",
            "use_tf32": 0,
            "prefer_nhwc": int(half),
        }
        serialised = graph.SerializeToString()

        def open_session(captured: bool) -> onnxruntime.InferenceSession:
            providers = [(PROVIDER, tuning | {"enable_cuda_graph": int(captured)})]
            return onnxruntime.InferenceSession(serialised, options, providers, enable_fallback=False)

        try:
            self.session = open_session(captured=True)
        except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
            self.session = open_session(captured=False)  # a graph with nodes on the CPU cannot be captured
        if self.session.get_providers()[0] != PROVIDER:
            raise ServiceFailed("ONNX Runtime could not start CUDA and fell back to the CPU.")
        self.binding = self.session.io_binding()
        for bind, name, tensor in (
            (self.binding.bind_input, graph.graph.input[0].name, self.pixels),
            (self.binding.bind_output, graph.graph.output[0].name, self.logits),
        ):
            bind(name, "cuda", tensor.device.index, np.float32, tuple(tensor.shape), tensor.data_ptr())
        self.session.run_with_iobinding(self.binding)
        # Composition and inference share a stream, so the host may run ahead of both.
        self.asynchronous = onnxruntime.RunOptions()
        self.asynchronous.add_run_config_entry("disable_synchronize_execution_providers", "1")

    def run(self, count: int, compose: Callable[[slice, torch.Tensor], object]) -> np.ndarray:
        batch = len(self.pixels)
        logits = self.logits.new_empty(count, self.logits.shape[1])
        for start in range(0, count, batch):
            used = min(batch, count - start)
            compose(slice(start, start + used), self.pixels[:used])
            self.session.run_with_iobinding(self.binding, self.asynchronous)
            logits[start : start + used] = self.logits[:used]
        return logits.cpu().numpy()


class CudaRunner:
    provider = PROVIDER

    def __init__(self, graph: onnx.ModelProto, size: int, classes: int, precision: str) -> None:
        self._graph, self._size, self._classes = graph, size, classes
        self._lanes: dict[tuple[int, bool], _Lane] = {}
        self.precision = precision  # "auto" until the first perturbations have been probed
        self._roomy = _on_device(lambda: torch.cuda.mem_get_info()[0]) > LARGE_BATCH * size**2 * BYTES_PER_PIXEL
        _on_device(lambda: self._lane(1, half=False))

    def logits(self, images: np.ndarray) -> np.ndarray:
        """Always in fp32, so that a file gets the same probabilities everywhere."""

        def upload(rows: slice, pixels: torch.Tensor) -> None:
            pixels.copy_(torch.tensor(images[rows], device="cuda").permute(0, 3, 1, 2))

        return _on_device(lambda: self._lane(1, half=False).run(len(images), upload))

    def perturbed_logits(self, job: Perturbations) -> np.ndarray:
        return _on_device(lambda: self._in_earned_precision(job))

    def _in_earned_precision(self, job: Perturbations) -> np.ndarray:
        if self.precision == "auto":
            error = half_precision_error(job, self._perturbed)
            self.precision = "fp16" if error < HALF_PRECISION_TOLERANCE else "fp32"
        logits = self._perturbed(job, self.precision == "fp16")
        if self.precision == "fp16" and not np.isfinite(logits).all():
            self.precision = "fp32"
            return self._perturbed(job, False)
        return logits

    def _perturbed(self, job: Perturbations, half: bool) -> np.ndarray:
        image, fill, regions, keep = (
            torch.tensor(array, device="cuda") for array in (job.image, job.fill, job.regions, job.keep)
        )
        image, fill, regions = image.float(), fill.float(), regions.long()
        return self._lane(len(keep), half).run(
            len(keep), lambda rows, pixels: torch.where(keep[rows][:, regions], image, fill, out=pixels)
        )

    def _lane(self, count: int, half: bool) -> _Lane:
        large = self._roomy and count >= 3 * LARGE_BATCH
        batch = fixed_batch(self._graph) or (LARGE_BATCH if large else SMALL_BATCH)
        if (batch, half) not in self._lanes:
            self._lanes[batch, half] = _Lane(self._graph, batch, self._size, self._classes, half)
        return self._lanes[batch, half]

    def __del__(self) -> None:
        # Freeing device memory from another thread would break a capture in progress.
        with contextlib.suppress(RuntimeError):  # at exit the thread is already gone
            _device_thread.submit(self._lanes.clear)


def _on_device(work: Callable[[], Result]) -> Result:
    def on_stream() -> Result:
        with torch.cuda.stream(_stream()):
            return work()

    return _device_thread.submit(on_stream).result()
