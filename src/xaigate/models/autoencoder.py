"""A trained autoencoder, and its folder: safetensors weights and a JSON description. Nothing is pickled."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from xaigate.data.settings import MAX_SIZE, Preprocessing
from xaigate.errors import BadInput, require
from xaigate.models.autoencoder_network import AdversarialAutoencoder, resized
from xaigate.models.autoencoder_settings import SIDES

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS = "autoencoder.json", "weights.safetensors"
VALID = 0.5  # a latent point is valid when the discriminator gives more
INSIDE, LONGEST_STEP = 0.1, 3.0  # the logit that a step towards validity aims at, and that step's limit
PIXELS_PER_CALL = {"cpu": 16 * 56**2, "cuda": 128 * 224**2}
POINTS_PER_CALL = 1024


def to_pixels(images: np.ndarray, colours: int, device: str = "cpu") -> Tensor:
    """uint8 N×H×W×3 to N×C×H×W in -1..1."""
    pixels = torch.tensor(images).to(device).permute(0, 3, 1, 2) / 127.5 - 1
    return pixels.mean(1, keepdim=True) if colours == 1 else pixels


def to_images(pixels: Tensor) -> np.ndarray:
    levels = (pixels + 1).mul_(127.5).round_().clamp_(0, 255).byte()
    return levels.permute(0, 2, 3, 1).expand(-1, -1, -1, 3).contiguous().cpu().numpy()


class Autoencoder:
    """Between images of `size` pixels and latent points, working at `side`. Safe to share between threads."""

    def __init__(self, network: AdversarialAutoencoder, preprocessing: Preprocessing, data_digest: str) -> None:
        self.network, self.preprocessing, self.data_digest = network, preprocessing, data_digest
        self.size, self.side, self.latent = preprocessing.size, SIDES[network.stages - 1], network.latent
        self.device = network.centre.device.type

    @classmethod
    def load(cls, folder: str | Path, *, device: str = "auto") -> Self:
        folder, stored = Path(folder), read_description(Path(folder))
        require(device in ("auto", "cpu", "cuda"), f"device is auto, cpu or cuda, not {device!r}.")
        require(device != "cuda" or torch.cuda.is_available(), "device=cuda, but torch finds no working GPU.")
        try:
            with torch.device("meta"):
                network = AdversarialAutoencoder(stored["colours"], stored["latent"], stored["stages"])
            network.load_state_dict(load_file(folder / WEIGHTS), assign=True)
            found = cls(network, Preprocessing(**stored["preprocessing"]), stored["data_digest"])
        except (OSError, SafetensorError, RuntimeError, LookupError, TypeError) as error:
            raise BadInput(f"The autoencoder in {folder} is damaged or incomplete: {error}") from error
        require(found.digest == stored["digest"], f"The weights in {folder} are not those that were stored there.")
        found.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        network.to(found.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return found

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        save_file(self._weights(), folder / WEIGHTS)
        description = {
            "format_version": FORMAT_VERSION,
            "digest": self.digest,
            "data_digest": self.data_digest,
            "preprocessing": self.preprocessing.to_json(),
            **{name: getattr(self.network, name) for name in ("colours", "latent", "stages")},
        }
        (folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")

    @property
    def digest(self) -> str:
        """Of the weights."""
        digest = hashlib.sha256()
        for name, tensor in sorted(self._weights().items()):
            digest.update(name.encode() + tensor.numpy().tobytes())
        return digest.hexdigest()[:32]

    @property
    def influence(self) -> np.ndarray:
        """The RMSE, on pixels in 0..1, that a unit step in each latent feature causes. It descends."""
        return self.network.influence.cpu().numpy()

    def encode(self, images: np.ndarray) -> np.ndarray:
        """uint8 N×H×W×3, of any size, to float32 N×latent."""
        images, network = np.asarray(images), self.network
        require(
            images.dtype == np.uint8 and images.ndim == 4 and images.shape[-1] == 3 and all(images.shape[1:]),
            f"The autoencoder takes uint8 images as N×H×W×3; it got {images.dtype} of shape {images.shape}.",
        )

        def encoded(batch: np.ndarray) -> np.ndarray:
            pixels = resized(to_pixels(batch, network.colours, self.device), self.side)
            return network.points(network.encoder(pixels)).cpu().numpy()

        return _in_batches(encoded, images, self._batch(images.shape[1]), np.empty((0, self.latent), np.float32))

    def decode(self, points: np.ndarray, size: int | None = None) -> np.ndarray:
        """N×latent to uint8 N×size×size×3; by default the size that it was trained for."""
        network, side = self.network, size or self.size
        require(1 <= side <= MAX_SIZE, f"The size must be from 1 to {MAX_SIZE}, not {side}.")

        def decoded(batch: Tensor) -> np.ndarray:
            return to_images(resized(network.decoder(network.codes(batch), network.stages), side))

        return _in_batches(decoded, self._points(points), self._batch(side), np.empty((0, side, side, 3), np.uint8))

    def validity(self, points: np.ndarray) -> np.ndarray:
        """The discriminator's belief, in 0..1, that each point is a draw of the prior."""
        return _in_batches(
            lambda batch: self._judged(batch).sigmoid().cpu().numpy(),
            self._points(points),
            POINTS_PER_CALL,
            np.empty(0, np.float32),
        )

    def valid(self, points: np.ndarray) -> np.ndarray:
        return self.validity(points) > VALID

    def towards_valid(self, points: np.ndarray) -> np.ndarray:
        """One Newton step for each invalid point, to just inside the valid region, changing its picture least."""
        squares = self.network.influence.square()
        freedom = 1 / (squares + squares.mean() / 4 + 1e-12)  # bounded, so that features that never show stay in range

        def stepped(batch: Tensor) -> np.ndarray:
            with torch.enable_grad():
                logits = self._judged(start := batch.clone().requires_grad_())
                (slopes,) = torch.autograd.grad(logits.sum(), start)
            reach = (INSIDE - logits).clamp(min=0) / ((slopes.square() * freedom).sum(1) + 1e-12)
            return (batch + (reach[:, None] * slopes * freedom).renorm(2, 0, LONGEST_STEP)).cpu().numpy()

        return _in_batches(stepped, self._points(points), POINTS_PER_CALL, np.empty((0, self.latent), np.float32))

    def _judged(self, points: Tensor) -> Tensor:
        critic = self.network.discriminator
        return critic.among(*critic.alone(points, self.network.stages), self._company)

    @cached_property
    def _company(self) -> Tensor:
        with torch.no_grad():
            return self.network.discriminator.alone(self.network.reference, self.network.stages)[1]

    def _points(self, points: np.ndarray) -> Tensor:
        points = np.ascontiguousarray(points, np.float32)
        require(
            points.ndim == 2 and points.shape[1] == self.latent and np.isfinite(points).all(),
            f"Latent points must be finite and of shape N×{self.latent}; these have the shape {points.shape}.",
        )
        return torch.tensor(points).to(self.device)

    def _batch(self, size: int) -> int:
        return max(1, PIXELS_PER_CALL[self.device] // max(size, self.side) ** 2)

    def _weights(self) -> dict[str, Tensor]:
        return {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}


def read_description(folder: Path) -> dict[str, Any]:
    """What a stored autoencoder says of itself, with its `digest` and `data_digest`, without loading it."""
    try:
        stored = json.loads((folder / DESCRIPTION).read_bytes())
        newer = stored["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{folder} is not a stored autoencoder: it has no readable {DESCRIPTION}.") from error
    require(
        not newer,
        f"The autoencoder {folder} has format {stored['format_version']}; this xaigate reads up to {FORMAT_VERSION}.",
    )
    require({"digest", "data_digest"} <= stored.keys(), f"The autoencoder in {folder} is damaged: it has no digests.")
    return stored


@torch.no_grad()
def _in_batches(work: Callable[[Any], np.ndarray], rows: Any, size: int, empty: np.ndarray) -> np.ndarray:
    return np.concatenate([empty, *(work(rows[start : start + size]) for start in range(0, len(rows), size))])
