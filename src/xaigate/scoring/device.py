"""Where the work runs."""

import ctypes
import sys
from typing import Literal

from xaigate.errors import BadInput, unknown

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "fp32"]
Backend = Literal["auto", "onnxruntime", "fused"]


def scoring_device(device: Device) -> Literal["cpu", "cuda"]:
    """Scoring on the CPU needs no torch, which takes seconds to load. So first look for NVIDIA's driver."""
    if device == "auto" and sys.platform == "linux" and "torch" not in sys.modules:
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            return "cpu"
    return torch_device(device)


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


def torch_has_bfloat16(device: str) -> bool:
    """In hardware; torch would otherwise emulate it, slowly."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
