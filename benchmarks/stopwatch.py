"""Timing side by side."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from xaigate.machine import cores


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


def describe_machine(device: str) -> None:
    dtype, side = (torch.float16, 8192) if device == "cuda" else (torch.float32, 2048)
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    # Which BLAS is quicker depends on the processor.
    kinds = [matrix] if device == "cuda" else [matrix.numpy(), matrix]
    best = min(seconds(lambda kind=kind: kind @ kind) for kind in kinds for _ in range(8))
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    rate = 2 * side**3 / best / 1e9
    print(f"{name}, {cores()} cores, torch {torch.__version__}; matrix rate {rate:,.0f} GFLOP/s in {dtype}")
