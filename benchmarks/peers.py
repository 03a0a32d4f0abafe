"""The stock packages on torch, each at its best, and what every explanation benchmark starts from."""

import argparse
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from captum._utils.models.linear_model import SkLearnRidge
from captum.attr import Lime as CaptumLime
from skimage.segmentation import quickshift

import xaigate
from benchmarks.stopwatch import describe_machine, seconds
from tests.stock import chest_densenet, lime_weights, shap_values, torch_predictor
from xaigate.explainers.segments import _quickshift, mean_fill
from xaigate.scoring.device import torch_device

CLASSES = ["COVID-19", "Non-COVID", "Normal"]


@dataclass
class Peer:
    """A torch network in one precision and layout, fed `batch` images at a time."""

    net: torch.nn.Module
    device: str
    dtype: torch.dtype = torch.float32
    channels_last: bool = False
    batch: int | None = None  # None leaves each package its usual one

    def __post_init__(self) -> None:
        self.layout = torch.channels_last if self.channels_last else torch.contiguous_format
        self.net = copy.deepcopy(self.net).to(self.device, self.dtype, memory_format=self.layout)
        self._predict = torch_predictor(self.net, self.device, self.dtype, self.channels_last)

    def predict(self, images: np.ndarray) -> np.ndarray:
        batch = self.batch or len(images)
        return np.concatenate([self._predict(images[start : start + batch]) for start in range(0, len(images), batch)])

    def at_best_batch(self, name: str, image: np.ndarray) -> "Peer":
        rates = {}
        for batch in (50, 250) if self.device == "cuda" else (1, 2, 4, 10):
            run = partial(self._predict, np.repeat(image[None], batch, axis=0))
            run()
            rates[batch] = batch / min(seconds(run) for _ in range(max(2, 16 // batch)))
        self.batch = max(rates, key=rates.__getitem__)
        print(f"  torch, {name}: {rates[self.batch]:,.0f} images a second at its best batch, {self.batch}")
        return self

    def lime(self, samples: int, image: np.ndarray, seed: int = 0) -> np.ndarray:
        return lime_weights(self.predict, image, 0, seed, samples, batch=self.batch or 10)[0]

    def shap(self, calls: int, image: np.ndarray) -> np.ndarray:
        return shap_values(self.predict, image, 0, 0, calls, 50)

    def captum(self, samples: int, image: np.ndarray) -> None:
        """With lime's segments, fill and surrogate, and everything on the network's device."""
        weight = next(self.net.parameters())
        mean, std = (weight.new_tensor(v).view(1, 3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
        segments = quickshift(image, kernel_size=4, max_dist=200, ratio=0.2)
        pixels, fill = (
            (weight.new_tensor(picture).permute(2, 0, 1)[None] / 255 - mean) / std
            for picture in (image, mean_fill(image, segments))
        )

        def forward(images: torch.Tensor) -> torch.Tensor:
            return self.net(images.to(self.dtype, memory_format=self.layout)).float().softmax(dim=1)

        mask = torch.tensor(segments, device=weight.device)[None, None]
        CaptumLime(forward, SkLearnRidge(alpha=1.0)).attribute(
            pixels, fill, target=0, feature_mask=mask, n_samples=samples, perturbations_per_eval=self.batch
        )


def yardstick(net: torch.nn.Module, device: str, image: np.ndarray) -> Peer:
    """The peer that the targets name: fp32 on the CPU, and tuned on a GPU."""
    return tuned(net, device, image) if device == "cuda" else Peer(net, device).at_best_batch("fp32", image)


def tuned(net: torch.nn.Module, device: str, image: np.ndarray) -> Peer:
    half = torch.float16 if device == "cuda" else torch.bfloat16
    return Peer(net, device, half, channels_last=True).at_best_batch("half precision, channels last", image)


def from_scratch(model: xaigate.Classifier, work: Callable[..., object], *arguments: object) -> object:
    """Calls `work(model, *arguments)` with no segments or scores remembered, since the peers remember none."""
    _quickshift.cache_clear()
    model._remembered.cache_clear()
    return work(model, *arguments)


def arguments(description: str | None, samples: int, images: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--weights", type=Path, required=True, help="a three-class timm DenseNet-121")
    parser.add_argument("--images", type=Path, required=True, help="a folder with Test/*/images/*.png below it")
    parser.add_argument("--networks", nargs="+", default=["densenet121"], help="other timm names get random weights")
    parser.add_argument("--device", type=torch_device, default="auto")
    parser.add_argument("--samples", type=int, default=samples)
    parser.add_argument("--repeats", type=int, default=images, help="images that every runner explains")
    return parser


def chest_images(folder: Path, count: int) -> list[np.ndarray]:
    files = np.random.default_rng(0).permutation(sorted(folder.rglob("Test/*/images/*.png")))
    return [xaigate.read_image(file, size=224) for file in files[:count]]


def networks(options: argparse.Namespace) -> Iterator[torch.nn.Module]:
    describe_machine(options.device)
    for name in options.networks:
        print(f"\n== {name}")
        yield (
            chest_densenet(options.weights) if name == "densenet121" else timm.create_model(name, num_classes=3).eval()
        )
