"""A model on CUDA at one batch size, captured over fixed tensors: a new shape would make cuDNN plan again."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
import torch

from xaigate.errors import ServiceFailed
from xaigate.models.graph import BATCH
from xaigate.scoring.fused import Program
from xaigate.scoring.half import in_half_precision

PROVIDER = "CUDAExecutionProvider"
# It logs an error for each cuDNN plan that it tries in vain. Real failures are raised.
onnxruntime.set_default_logger_severity(4)


class Lane(ABC):
    """Made and run on one thread, under one torch stream."""

    pixels: torch.Tensor
    logits: torch.Tensor

    @abstractmethod
    def launch(self) -> None:
        """Queue the network from `pixels` to `logits`, without waiting for it."""

    def run(self, count: int, compose: Callable[[slice, torch.Tensor], object]) -> np.ndarray:
        batch = len(self.pixels)
        logits = self.logits.new_empty(count, self.logits.shape[1])
        for start in range(0, count, batch):
            used = min(batch, count - start)
            compose(slice(start, start + used), self.pixels[:used])
            self.launch()
            logits[start : start + used] = self.logits[:used]
        return logits.cpu().numpy()


class RuntimeLane(Lane):
    """ONNX Runtime, with torch's tensors bound as its input and output."""

    def __init__(self, graph: onnx.ModelProto, batch: int, size: int, classes: int, half: bool) -> None:
        self.pixels = torch.zeros(batch, 3, size, size, device="cuda")
        self.logits = torch.zeros(batch, classes, device="cuda")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        options.add_free_dimension_override_by_name(BATCH, batch)
        tuning = {
            "device_id": torch.cuda.current_device(),
            "user_compute_stream": str(torch.cuda.current_stream().cuda_stream),
            "cudnn_conv_algo_search": "HEURISTIC",
            "use_tf32": 0,
            "prefer_nhwc": int(half),
        }
        serialised = (in_half_precision(graph) if half else graph).SerializeToString()

        def open_session(captured: bool) -> onnxruntime.InferenceSession:
            providers = [(PROVIDER, tuning | {"enable_cuda_graph": int(captured)})]
            return onnxruntime.InferenceSession(serialised, options, providers, enable_fallback=False)

        try:
            self._session = open_session(captured=True)
        except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
            self._session = open_session(captured=False)  # a graph with nodes on the CPU cannot be captured
        if self._session.get_providers()[0] != PROVIDER:
            raise ServiceFailed("ONNX Runtime could not start CUDA.")
        self._binding = self._session.io_binding()
        for bind, name, tensor in (
            (self._binding.bind_input, graph.graph.input[0].name, self.pixels),
            (self._binding.bind_output, graph.graph.output[0].name, self.logits),
        ):
            bind(name, "cuda", tensor.device.index, np.float32, tuple(tensor.shape), tensor.data_ptr())
        self._session.run_with_iobinding(self._binding)
        self._asynchronous = onnxruntime.RunOptions()
        self._asynchronous.add_run_config_entry("disable_synchronize_execution_providers", "1")

    def launch(self) -> None:
        self._session.run_with_iobinding(self._binding, self._asynchronous)


class FusedLane(Lane):
    def __init__(self, program: Program, batch: int, size: int) -> None:
        self.pixels = torch.zeros(batch, 3, size, size, device="cuda")
        self._program = program  # the captured graph points into its weights
        program(self.pixels)  # compiles and plans, which a capture must not see
        self._captured = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._captured, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
            self.logits = program(self.pixels)

    def launch(self) -> None:
        self._captured.replay()
