"""Timing side by side."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper

from xaigate.machine import cores
from xaigate.models.graph import append_node, constant
from xaigate.models.stepwise import cpu_session
from xaigate.scoring.device import torch_has_bfloat16


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = work(*arguments)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, time.perf_counter() - start


def seconds(work: Callable[[], Any]) -> float:
    return timed(work)[1]


def race(title: str, runners: Mapping[str, Callable[[Any], Any]], inputs: Sequence[Any]) -> dict[str, float]:
    """All runners take turns on each input. Prints each one's median, and its ratio to the first runner's."""
    rounds = [{name: seconds(lambda run=run, item=item: run(item)) for name, run in runners.items()} for item in inputs]
    medians = {name: statistics.median(times[name] for times in rounds) for name in runners}
    print(f"\n{title} (median of {len(inputs)})")
    for name, median in medians.items():
        print(f"  {name:<52}{median:8.2f} s {median / next(iter(medians.values())):7.2f}×", flush=True)
    return medians


def has_half_precision(device: str) -> bool:
    """Without it torch emulates bf16, and no peer would be tuned that way."""
    return device == "cuda" or torch_has_bfloat16(device)


def describe_machine(device: str) -> None:
    if device == "cuda":
        matrix = torch.randn(8192, 8192, device=device, dtype=torch.float16)
        name, rate = torch.cuda.get_device_name(), 2 * 8192**3 / min(seconds(lambda: matrix @ matrix) for _ in range(5))
    else:
        name, rate = "CPU", _cpu_matrix_rate()
    kind = "fp16" if device == "cuda" else "fp32"
    print(f"{name}, {cores()} cores, torch {torch.__version__}; matrix rate {rate / 1e9:,.0f} GFLOP/s in {kind}")


def _cpu_matrix_rate() -> float:
    """Through ONNX Runtime: on AMD processors, torch's and NumPy's own products reach only half of it."""
    side = 2048
    graph = helper.make_graph([], "product", [helper.make_tensor_value_info("x", TensorProto.FLOAT, [side, side])], [])
    matrix = np.ones((side, side), np.float32)
    graph.output.append(helper.make_empty_tensor_value_info(append_node(graph, "MatMul", "x", constant(graph, matrix))))
    session = cpu_session(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8))
    with ThreadPoolExecutor(cores()) as pool:
        on_every_core = partial(pool.map, partial(session.run, None), [{"x": matrix}] * cores())
        return cores() * 2 * side**3 / min(seconds(lambda: list(on_every_core())) for _ in range(5))
