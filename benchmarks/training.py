"""A training epoch with TrivialAugment beside a torchvision DataLoader loop on the same images as PNG files.

python -m benchmarks.training PREPARED_SET
"""

import argparse
import tempfile
from pathlib import Path

import timm
import torch
from PIL import Image
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from benchmarks.stopwatch import describe_machine, has_half_precision, race
from xaigate.augment.trivial import TrivialAugment
from xaigate.data.store import PreparedSet
from xaigate.machine import cores
from xaigate.models.network import build_network
from xaigate.models.settings import IMAGENET_MEAN, IMAGENET_STD, ModelSettings
from xaigate.scoring.device import torch_device
from xaigate.training.classifier import _Loop
from xaigate.training.settings import TrainSettings

BATCH = 48


class PlainLoop:
    """`tuned` adds channels last, and bfloat16 where the device has it."""

    def __init__(self, folder: Path, network: str, device: str, tuned: bool) -> None:
        steps = [v2.TrivialAugmentWide(), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
        files = ImageFolder(folder, v2.Compose([*steps, v2.Normalize(IMAGENET_MEAN, IMAGENET_STD)]))
        workers = min(12, cores() - 1)
        self.batches = torch.utils.data.DataLoader(
            files,
            BATCH,
            True,
            num_workers=workers,
            persistent_workers=True,
            pin_memory=device == "cuda",
            drop_last=True,
        )
        self.device, self.mixed = device, tuned and has_half_precision(device)
        self.layout = torch.channels_last if tuned else torch.contiguous_format
        self.net = timm.create_model(network, num_classes=len(files.classes)).to(device, memory_format=self.layout)
        self.optimiser = torch.optim.Adam(self.net.parameters(), fused=tuned)

    def __call__(self, epoch: int) -> None:
        for images, labels in self.batches:
            with torch.autocast(self.device, torch.bfloat16, enabled=self.mixed):
                logits = self.net(images.to(self.device, non_blocking=True, memory_format=self.layout))
                loss = torch.nn.functional.cross_entropy(logits, labels.to(self.device, non_blocking=True))
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", type=PreparedSet)
    parser.add_argument("--network", default="densenet121")
    parser.add_argument("--device", type=torch_device, default="auto")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    data, device = options.prepared, options.device
    describe_machine(device)
    network = build_network(ModelSettings(options.network, "random"), len(data.classes), data.preprocessing.size)
    loop = _Loop(data, network, TrivialAugment(), TrainSettings(batch=BATCH), device, frozen=False)
    with tempfile.TemporaryDirectory() as scratch:
        for row in data.rows("train"):
            (folder := Path(scratch, str(data.labels[row]))).mkdir(exist_ok=True)
            Image.fromarray(data.pixels[row].squeeze()).save(folder / f"{row}.png")
        runners = {
            "xaigate": lambda epoch: loop.train_epoch(epoch, seed=0),
            "DataLoader, fp32": PlainLoop(Path(scratch), options.network, device, tuned=False),
            "DataLoader, tuned": PlainLoop(Path(scratch), options.network, device, tuned=True),
        }
        if device == "cuda":
            for warm_up in runners.values():
                warm_up(1)
        title = f"{options.network}, an epoch of {len(data.rows('train'))} images"
        race(title, runners, range(2, 2 + options.epochs))


if __name__ == "__main__":
    main()
