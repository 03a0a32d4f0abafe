"""A graph opened for the CPU. Each call uses one core, and any thread may make it."""

import importlib.util
import os
import sys
import threading
from functools import cache
from typing import Any

import numpy as np
import onnx
import onnxruntime

from xaigate.machine import cores

PROVIDER = "CPUExecutionProvider"


class Exact:
    """ONNX Runtime, in fp32."""

    def __init__(self, graph: onnx.ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(graph.SerializeToString(), options, [PROVIDER])
        self._input = graph.graph.input[0].name

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: values})[0]


class Bfloat16:
    """OpenVINO, for inputs of one shape."""

    def __init__(self, graph: onnx.ModelProto, shape: tuple[int, ...]) -> None:
        model = _core().read_model(graph.SerializeToString())
        model.reshape(list(shape))
        options = {
            "INFERENCE_PRECISION_HINT": "bf16",
            "NUM_STREAMS": cores(),
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled, self._own = _core().compile_model(model, "CPU", options), threading.local()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        return self._own.request.infer([values], share_inputs=True)[0]


def has_bfloat16() -> bool:
    """Whether the processor computes in it, as AMD's do since Zen 4 and Intel's Xeons since Cooper Lake."""
    return _process_with_bfloat16() == os.getpid()  # a forked child would wait for OpenVINO's threads for ever


@cache
def _process_with_bfloat16() -> int | None:
    installed = importlib.util.find_spec("openvino") is not None
    return os.getpid() if installed and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else None


@cache
def _core() -> Any:
    # OpenVINO reports its import to Intel, and the only switch for one process is to hide the package that does so.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()
