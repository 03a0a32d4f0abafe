"""The device, the ONNX Runtime provider and the disk."""

import os
import platform
import re
import shutil
from importlib.metadata import distributions
from pathlib import Path

from xaigate import __version__
from xaigate.config.settings import Settings
from xaigate.doctor.findings import Finding, shown
from xaigate.machine import cores
from xaigate.origin import requirement
from xaigate.scoring.device import Device, torch_device

NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")
BUILD = re.compile(r"onnxruntime([-_](gpu|directml|openvino|rocm|migraphx|qnn|training))?")
GB = 10**9
LEAST_SPACE, AMPLE_SPACE = GB, 10 * GB


def installation(settings: Settings) -> Finding:
    source = shown(requirement() or "an unrecorded source")
    return Finding("ok", f"{__version__} on Python {platform.python_version()}, from {source}")


def device(settings: Settings) -> Finding:
    import torch

    cpu = f"CPU, {cores()} {'core' if cores() == 1 else 'cores'}; torch {torch.__version__}"
    if settings.device == "cpu":
        return Finding("ok", cpu)
    if torch.cuda.is_available():
        torch.ones(1, device="cuda").add(1).item()  # a GPU that this build has no kernels for is still "available"
        gpu = torch.cuda.get_device_properties()
        return Finding("ok", f"{gpu.name}, {gpu.total_memory / GB:.0f} GB; torch {torch.__version__}")
    unused = any(NVIDIA_GPUS.glob("*"))
    if not unused and settings.device == "auto":
        return Finding("ok", f"{cpu}; no NVIDIA GPU")
    if not unused:
        remedy = "Use device=auto, or install NVIDIA's driver; a container also needs --gpus all."
    elif "CUDA_VISIBLE_DEVICES" in os.environ:
        remedy = "CUDA_VISIBLE_DEVICES is set and may hide it: unset it, or ask your scheduler for a GPU."
    elif torch.version.cuda is None:
        remedy = "This build of torch is for the CPU only. Install a CUDA build."
    else:
        remedy = f"Install a driver for CUDA {torch.version.cuda}; nvidia-smi shows what yours supports."
    detail = "There is an NVIDIA GPU, but torch cannot use it" if unused else "device=cuda, but there is no NVIDIA GPU"
    return Finding("fault" if settings.device == "cuda" else "warning", f"{detail}. {cpu}", remedy)


def provider(settings: Settings) -> Finding:
    """By scoring an image as a study would: ONNX Runtime also lists providers that it cannot start."""
    builds = sorted({found.name for found in distributions() if BUILD.fullmatch(found.name or "")})
    if len(builds) > 1:
        kept = "onnxruntime-gpu" if "onnxruntime-gpu" in builds else builds[0]
        return Finding(
            "fault",
            f"{' and '.join(builds)} are installed at once, and overwrite each other's files",
            f"pip uninstall -y {' '.join(builds)} && pip install {kept}",
        )
    import numpy as np
    import onnx.parser
    import onnxruntime

    from xaigate.data.settings import Preprocessing
    from xaigate.models.graph import BATCH, INPUT, OUTPUT, Signature
    from xaigate.scoring.classifier import Classifier

    # With a convolution, which needs cuDNN.
    graph = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        probe (float[{BATCH}, 3, 16, 16] {INPUT}) => (float[{BATCH}, 2] {OUTPUT})
        <float[2, 3, 1, 1] weights = {{1, 0, 0, 0, 0, 0}}>
        {{
            maps = Conv({INPUT}, weights)
            pooled = GlobalAveragePool(maps)
            {OUTPUT} = Flatten(pooled)
        }}""")
    asked: Device = "cpu" if settings.device == "cpu" else "auto"
    model = Classifier(graph, Signature(("a", "b"), Preprocessing(size=16)), device=asked)
    model.predict(np.ones((1, 16, 16, 3), np.uint8))
    detail = f"{model.provider}; {''.join(builds) or 'onnxruntime'} {onnxruntime.__version__}"
    if torch_device(asked) == "cuda" and model.provider == "CPUExecutionProvider":
        return Finding(
            "fault",
            f"{detail}. torch has a GPU, but explanations would be scored on the CPU",
            "Install onnxruntime-gpu, and no other build, for the CUDA version of torch; constraints.txt has a pair.",
        )
    return Finding("ok", detail)


def workspace(settings: Settings) -> Finding:
    folder = settings.workspace.absolute()
    remedy = "Run xaigate in another folder, or give workspace=DIR."
    if not can_write_in(folder):
        return Finding("fault", f"{folder} is not a folder that you can write to", remedy)
    return Finding("ok", f"{folder}" if folder.exists() else f"{folder}, made on first use")


def disk(settings: Settings) -> Finding:
    free = shutil.disk_usage(_nearest(settings.workspace)).free
    detail = f"{free / GB:.1f} GB free for the workspace"
    if free >= AMPLE_SPACE:
        return Finding("ok", detail)
    remedy = "Free some space, or give workspace=DIR on a larger disk. `xaigate run --plan` says what a study needs."
    return Finding("fault" if free < LEAST_SPACE else "warning", detail, remedy)


def can_write_in(folder: Path) -> bool:
    """Once it has been made, if it is missing."""
    return _nearest(folder).is_dir() and os.access(_nearest(folder), os.W_OK | os.X_OK)


def _nearest(path: Path) -> Path:
    return next(place for place in (path.absolute(), *path.absolute().parents) if os.path.exists(place))  # noqa: PTH110
