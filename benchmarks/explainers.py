"""LIME and SHAP beside lime, Captum and shap, in one run: whole explanations, segmentation and fit included.

python -m benchmarks.explainers --weights DENSENET.safetensors --images DIR
"""

import argparse
import copy
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import timm
import torch
from captum._utils.models.linear_model import SkLearnRidge
from captum.attr import Lime as CaptumLime
from skimage.segmentation import quickshift

import xaigate
from benchmarks.stopwatch import describe_machine, race, seconds
from tests.stock import chest_densenet, lime_weights, relative_l2, shap_values, torch_predictor
from xaigate.explainers.base import Case
from xaigate.explainers.segments import _quickshift, mean_fill
from xaigate.scoring.device import torch_device

Predict = Callable[[np.ndarray], np.ndarray]
CLASSES = ["COVID-19", "Non-COVID", "Normal"]


def at_best_batch(name: str, predict: Predict, image: np.ndarray, batches: tuple[int, ...]) -> tuple[Predict, int]:
    rates = {}
    for batch in batches:
        images, repeats = np.repeat(image[None], batch, axis=0), max(2, 16 // batch)
        predict(images)
        rates[batch] = batch / min(seconds(partial(predict, images)) for _ in range(repeats))
    best = max(rates, key=rates.__getitem__)
    print(f"  {name}: {rates[best]:,.0f} images a second at its best batch, {best}")
    return lambda images: np.concatenate([predict(images[i : i + best]) for i in range(0, len(images), best)]), best


def captum_lime(net: torch.nn.Module, samples: int, batch: int, image: np.ndarray) -> None:
    """With lime's segments, fill and surrogate, and everything on the network's device."""
    weight = next(net.parameters())
    mean, std = (weight.new_tensor(v).view(1, 3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    segments = quickshift(image, kernel_size=4, max_dist=200, ratio=0.2)
    pixels, fill = (
        (weight.new_tensor(picture).permute(2, 0, 1)[None] / 255 - mean) / std
        for picture in (image, mean_fill(image, segments))
    )

    def forward(images: torch.Tensor) -> torch.Tensor:
        return net(images.to(weight.dtype, memory_format=torch.channels_last)).float().softmax(dim=1)

    mask = torch.tensor(segments, device=weight.device)[None, None]
    CaptumLime(forward, SkLearnRidge(alpha=1.0)).attribute(
        pixels, fill, target=0, feature_mask=mask, n_samples=samples, perturbations_per_eval=batch
    )


def ours(explainer: xaigate.Lime | xaigate.Shap, model: xaigate.Classifier, image: np.ndarray) -> np.ndarray:
    _quickshift.cache_clear()  # the peers segment every time too
    return explainer.explain(model, image, target=0, seed=0).attribution


def compare(net: torch.nn.Module, images: list[np.ndarray], options: argparse.Namespace) -> None:
    device, samples, on_gpu = options.device, options.samples, options.device == "cuda"
    load = partial(xaigate.Classifier.from_torch, net, classes=CLASSES, device=device)
    models = {"xaigate, fp32": load(precision="fp32")}
    if on_gpu:
        models = {"xaigate, large job": load(), "xaigate, ONNX Runtime": load(backend="onnxruntime")} | models
        models["xaigate, large job"].expect(10**9)
    rng = np.random.default_rng(0)
    regions, keep = rng.integers(0, 64, (224, 224)), rng.random((samples if on_gpu else 100, 64)) < 0.5
    for name, model in models.items():
        score = partial(model.score, images[0], images[0] // 2, regions, keep)
        first, rate = seconds(score), len(keep) / seconds(score)
        print(f"  {name} ({model.backend}, {model.precision}): {rate:,.0f} images a second; first call {first:.1f} s")

    dtype, batches = (torch.float16, (50, 250)) if on_gpu else (torch.float32, (1, 2, 4, 10))
    tuned_net = copy.deepcopy(net).to(device, dtype, memory_format=torch.channels_last)
    plain = torch_predictor(copy.deepcopy(net).to(device), device)
    best, best_batch = at_best_batch("torch, fp32", plain, images[0], batches)
    tuned, batch = at_best_batch("torch, tuned", torch_predictor(tuned_net, device, dtype, True), images[0], batches)

    lime, shap = xaigate.Lime(samples=samples, estimator="classic"), xaigate.Shap(max_evals=samples, width=50)
    stock_lime = partial(lime_weights, target=0, seed=0, samples=samples)
    stock_shap = partial(shap_values, target=0, seed=0, max_evals=samples, width=50)
    shap_values(lambda batch: np.ones((len(batch), 3)), images[0], 0, 0, 10, 50)  # shap compiles on first use
    lime_peers = {
        "lime, as commonly used (fp32, batch 10)": partial(stock_lime, plain),
        "lime, fp32, best batch": partial(stock_lime, best, batch=best_batch),
        "lime, tuned": partial(stock_lime, tuned, batch=batch),
        "Captum, tuned": partial(captum_lime, tuned_net, samples, batch),
    }
    shap_peers = {
        "shap, as commonly used (fp32, batch 50)": partial(stock_shap, plain),
        "shap, fp32, best batch": partial(stock_shap, best),
        "shap, tuned": partial(stock_shap, tuned),
    }
    for title, explainer, peers in (("LIME", lime, lime_peers), ("Partition SHAP", shap, shap_peers)):
        runners = {name: partial(ours, explainer, model) for name, model in models.items()}
        runners |= {name: peer for name, peer in peers.items() if "tuned" in name or not options.tuned_only}
        race(f"{title}, {samples} model calls", runners, images[: options.repeats])
        for name, model in list(models.items())[:-1]:
            exact = models["xaigate, fp32"]
            errors = [
                relative_l2(ours(explainer, model, i), ours(explainer, exact, i)) for i in images[: options.repeats]
            ]
            print(f"  {name} differs from fp32 by {min(errors):.2%} to {max(errors):.2%} (relative L2)")
        if options.study:
            _quickshift.cache_clear()
            cases = [Case(str(seed), image, 0, seed) for seed, image in enumerate(images[: options.study])]
            taken = seconds(partial(list, explainer.explain_all(next(iter(models.values())), cases)))
            print(
                f"  Through a study of {len(cases)} images: {len(cases) * samples / taken:,.0f} perturbations a second"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, required=True, help="a three-class timm DenseNet-121")
    parser.add_argument("--images", type=Path, required=True, help="a folder with images/*.png somewhere below")
    parser.add_argument("--networks", nargs="+", default=["densenet121"], help="other timm names get random weights")
    parser.add_argument("--device", type=torch_device, default="auto")
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3, help="images that every runner explains")
    parser.add_argument("--study", type=int, default=0, help="also explain so many images as one job")
    parser.add_argument("--tuned-only", action="store_true", help="leave out the slower peers")
    options = parser.parse_args()
    files = sorted(options.images.rglob("images/*.png"))[: max(options.repeats, options.study)]
    images = [xaigate.read_image(file, size=224) for file in files]
    describe_machine(options.device)
    for name in options.networks:
        print(f"\n== {name}")
        net = (
            chest_densenet(options.weights) if name == "densenet121" else timm.create_model(name, num_classes=3).eval()
        )
        compare(net, images, options)


if __name__ == "__main__":
    main()
