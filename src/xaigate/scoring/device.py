"""Where the work runs."""

from typing import Literal

from xaigate.errors import BadInput, unknown

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32"]
Backend = Literal["auto", "onnxruntime", "fused"]


def torch_device(device: Device) -> Literal["cpu", "cuda"]:
    if device not in ("auto", "cpu", "cuda"):
        raise unknown("device", device, ("auto", "cpu", "cuda"))
    if device == "cpu":
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise BadInput("device=cuda, but torch finds no working GPU. Use device=auto or device=cpu.")
    return "cpu"
