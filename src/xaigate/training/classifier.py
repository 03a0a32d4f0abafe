"""The classifier's training loop: batches come from the pixel store and are augmented on the device."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from xaigate.augment.base import Augmentation, Batch, training_batch
from xaigate.data.store import PreparedSet
from xaigate.errors import Refused, require
from xaigate.heap import reusing_memory
from xaigate.models.network import Network, build_network
from xaigate.models.settings import ModelSettings
from xaigate.progress import say, track
from xaigate.scoring.device import Device, torch_device, torch_has_bfloat16
from xaigate.training.checkpoint import Checkpoint
from xaigate.training.loss import Loss, inverse_frequency
from xaigate.training.settings import TrainSettings


@dataclass(frozen=True)
class Trained:
    network: Network  # on the CPU, with the kept epoch's weights
    curves: pd.DataFrame
    kept_epoch: int
    val_logits: np.ndarray  # in fp32, for choosing an operating threshold


def learning_rate(settings: TrainSettings, epochs_done: float) -> float:
    if settings.schedule == "cosine":
        return settings.learning_rate * (1 + math.cos(math.pi * epochs_done / settings.epochs)) / 2
    stepped = settings.schedule == "step" and epochs_done >= settings.step_epoch
    return settings.step_rate if stepped else settings.learning_rate


def train_classifier(
    data: PreparedSet,
    model: ModelSettings,
    augmentation: Augmentation,
    settings: TrainSettings,
    *,
    seed: int = 0,
    device: Device = "auto",
    checkpoint: Path | None = None,
) -> Trained:
    """Train on the set's train split and choose the epoch on its validation split; the test split is never read."""
    absent = set(data.classes) - set(data.manifest["label"][data.rows("train")])
    require(not absent, f"The training split has no image of {', '.join(sorted(absent))}.")
    require(len(data.rows("val")), "The set has no validation images.")
    torch.manual_seed(seed)
    network = build_network(model, len(data.classes), data.preprocessing.size)
    loop = _Loop(data, network, augmentation, settings, torch_device(device), model.frozen)
    state = Checkpoint.resume(checkpoint, network, loop.optimiser)
    if state.curves:
        say(f"Resuming after epoch {len(state.curves)}.")
    for epoch in range(len(state.curves) + 1, settings.epochs + 1):
        if settings.patience and state.curves and epoch - _best_epoch(state.curves) > settings.patience:
            break
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            row = {"epoch": epoch, **loop.train_epoch(epoch, seed), **loop.validate()}
        if not math.isfinite(row["train_loss"] + row["val_loss"]):
            raise Refused(f"The loss turned NaN or infinite in epoch {epoch}. Lower train.learning_rate.")
        state.curves.append(row)
        if settings.keep == "last" or _best_epoch(state.curves) == epoch:
            state.kept_epoch = epoch
            state.kept_weights = {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}
        if checkpoint:
            state.save(checkpoint, network, loop.optimiser)
        say(
            f"Epoch {epoch}/{settings.epochs}: loss {row['train_loss']:.3f}, validation loss {row['val_loss']:.3f}, "
            f"balanced accuracy {row['val_balanced_accuracy']:.3f}"
        )
    network.load_state_dict(state.kept_weights)
    loop.mixed = False
    val_logits = loop.val_logits().cpu().numpy()
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return Trained(network, pd.DataFrame(state.curves), state.kept_epoch, val_logits)


def _best_epoch(curves: list[dict[str, float]]) -> int:
    return int(max(curves, key=lambda row: (row["val_balanced_accuracy"], -row["val_loss"]))["epoch"])


def _gains_from_bfloat16(network: Network, device: str) -> bool:
    # On a CPU the gradient of a depthwise convolution is several times slower in bfloat16.
    depthwise = any(
        layer.groups > 1 and layer.weight.requires_grad
        for layer in network.modules()
        if isinstance(layer, torch.nn.Conv2d)
    )
    return torch_has_bfloat16(device) and not (device == "cpu" and depthwise)


def _layout(network: Network, device: str) -> torch.memory_format:
    """Channels last is quicker, but there oneDNN corrupts a narrow, strided 1×1 convolution's gradient (its #6035)."""
    corrupted = device == "cpu" and any(
        layer.kernel_size == (1, 1) and max(layer.stride) > 1 and layer.in_channels // layer.groups < 16
        for layer in network.modules()
        if isinstance(layer, torch.nn.Conv2d)
    )
    return torch.contiguous_format if corrupted else torch.channels_last


class _Loop:
    def __init__(
        self,
        data: PreparedSet,
        network: Network,
        augmentation: Augmentation,
        settings: TrainSettings,
        device: str,
        frozen: bool,
    ) -> None:
        self.data, self.augmentation, self.settings = data, augmentation, settings
        self.device, self.frozen, self.layout = device, frozen, _layout(network, device)
        self.network = network.to(device, memory_format=self.layout)  # type: ignore[call-overload]
        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.Adam(trainable, settings.learning_rate, fused=True)
        weights = inverse_frequency(data.labels[data.rows("train")], len(data.classes)) ** settings.class_weights
        self.loss = Loss(torch.tensor(weights, dtype=torch.float32, device=device), settings.loss == "one_vs_rest")
        self._captured: Callable[[torch.Tensor], torch.Tensor] | None = None
        self.mixed = settings.mixed_precision and _gains_from_bfloat16(network, device)

    def train_epoch(self, epoch: int, seed: int) -> dict[str, float]:
        # Everything random is drawn from (seed, epoch), so a checkpoint need hold no generator.
        rng = np.random.default_rng([seed, epoch])
        torch.manual_seed(int(rng.integers(2**31)))
        rows = rng.permutation(self.data.rows("train"))
        size = min(self.settings.batch, len(rows))
        batches = rows[: len(rows) // size * size].reshape(-1, size)  # a short batch would upset BatchNorm
        self.network.train(not self.frozen)
        self.network.body.get_classifier().train()
        total = torch.zeros((), device=self.device)
        with reusing_memory(self.device):
            for step, batch_rows in enumerate(track(batches, f"Epoch {epoch}", len(batches))):
                self.optimiser.param_groups[0]["lr"] = learning_rate(self.settings, epoch - 1 + step / len(batches))
                batch = self.augmentation(self._batch(batch_rows), rng)
                loss = self.loss.of_batch(self._logits(batch.images), batch)
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()
                total += loss.detach()
        return {"learning_rate": learning_rate(self.settings, epoch - 1), "train_loss": total.item() / len(batches)}

    @torch.no_grad()
    def val_logits(self) -> torch.Tensor:
        self.network.eval()
        rows, size = self.data.rows("val"), self.settings.batch
        return torch.cat([self._logits(self._batch(rows[i : i + size]).images) for i in range(0, len(rows), size)])

    def validate(self) -> dict[str, float]:
        logits, labels = self.val_logits(), self.data.labels[self.data.rows("val")]
        right = logits.argmax(dim=1).cpu().numpy() == labels
        return {
            "val_loss": self.loss(logits, torch.tensor(labels, device=self.device)).item(),
            "val_accuracy": float(right.mean()),
            "val_balanced_accuracy": float(np.mean([right[labels == label].mean() for label in np.unique(labels)])),
        }

    def _batch(self, rows: np.ndarray) -> Batch:
        return training_batch(self.data, rows, self.device)

    def _logits(self, images: torch.Tensor) -> torch.Tensor:
        images = images.expand(-1, 3, -1, -1).contiguous(memory_format=self.layout)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.mixed, cache_enabled=False):
            if self.device == "cuda" and self.settings.capture and torch.is_grad_enabled():
                self._captured = self._captured or _captured(self.network, images)
                return self._captured(images).float()
            return self.network(images).float()


def _captured(network: Network, images: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """Forward and backward as CUDA graphs. Launching a DenseNet's kernels one by one takes longer than running them."""
    statistics = [buffer.clone() for buffer in network.buffers()]
    # Capturing runs trial passes, which must leave no trace, or a resumed run would differ.
    with torch.random.fork_rng([images.device]):
        graphed = torch.cuda.make_graphed_callables(
            torch.nn.Sequential(network), (images.clone(),), allow_unused_input=True
        )
    for buffer, before in zip(network.buffers(), statistics, strict=True):
        buffer.data.copy_(before)
    return graphed  # type: ignore[return-value]
