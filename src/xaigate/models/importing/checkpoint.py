"""Tensors from a file as people save them. No code in the file is run."""

import argparse
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from xaigate.errors import BadInput, require, unknown

Weights = dict[str, torch.Tensor]
# Plain data that training scripts store beside the weights: their arguments, and a best score from NumPy.
_NUMPY_SCALAR = np.float64(0).__reduce__()[0]
HARMLESS: list[Any] = [
    argparse.Namespace,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(kind)) for kind in (np.float32, np.float64, np.int64)),
]


def read_weights(path: Path, key: str | None) -> Weights:
    """The state dict in a file, or in the checkpoint's entry `key`."""
    content = _load(path)
    if _is_weights(content):
        require(key is None, f"{path} is a plain state dict, so it takes no key=.")
        return dict(content)
    entries = content.items() if isinstance(content, Mapping) else ()
    found = {str(name): entry for name, entry in entries if _is_weights(entry)}
    require(found, f"{path} holds no state dict.")
    require(key or len(found) == 1, f"{path} holds several state dicts: {', '.join(found)}. Choose one with key=.")
    if key and key not in found:
        raise unknown("key", key, found)
    return dict(found[key or next(iter(found))])


def _load(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals(HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise BadInput(
            f"{path} is not plain tensors: it is damaged, or holds pickled code such as a whole model, which xaigate "
            "does not run. Save it with torch.save(model.state_dict(), FILE), or export it to ONNX."
        ) from error
    except (SafetensorError, RuntimeError, EOFError, OSError, LookupError, ValueError) as error:
        # Only the first sentence: torch goes on to advise turning the protection off.
        cause = str(error).partition(". ")[0] or "it ends too soon"
        raise BadInput(f"{path} is not a readable state dict: {cause}.") from error


def _is_weights(content: Any) -> bool:
    return isinstance(content, Mapping) and bool(content) and all(map(torch.is_tensor, content.values()))
