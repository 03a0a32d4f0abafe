"""LIME and SHAP beside lime, Captum and shap, in one run: whole explanations, segmentation and fit included.

python -m benchmarks.explainers --weights DENSENET.safetensors --images DIR
"""

import argparse
from functools import partial

import numpy as np
import torch

import xaigate
from benchmarks.peers import CLASSES, Peer, arguments, chest_images, from_scratch, networks, tuned
from benchmarks.stopwatch import has_half_precision, race, seconds, timed
from tests.stock import relative_l2, shap_values
from xaigate.explainers.base import Case


def ours(explainer: xaigate.Explainer, model: xaigate.Classifier, image: np.ndarray) -> np.ndarray:
    return from_scratch(model, explainer.explain, image, 0).attribution


def share_outside_scorer(explainer: xaigate.Explainer, model: xaigate.Classifier, image: np.ndarray) -> float:
    score, inside = model.score, []

    def timed_score(*job: np.ndarray, **options: bool) -> np.ndarray:
        found, taken = timed(partial(score, **options), *job)
        inside.append(taken)
        return found

    model.score = timed_score
    whole = seconds(partial(ours, explainer, model, image))
    del model.score
    return 1 - sum(inside) / whole


def our_models(net: torch.nn.Module, device: str, image: np.ndarray) -> dict[str, xaigate.Classifier]:
    load = partial(xaigate.Classifier.from_torch, net, classes=CLASSES, device=device)
    models = {"xaigate": load()}
    if device == "cuda":
        models["xaigate"].expect(10**9)
        models["xaigate, ONNX Runtime"] = load(backend="onnxruntime")
    if has_half_precision(device):
        models["xaigate, fp32"] = load(precision="fp32")
    # Speckled regions leave no work to share, so this is the bare network.
    rng = np.random.default_rng(0)
    regions, keep = rng.integers(0, 64, (224, 224)), rng.random((4000 if device == "cuda" else 100, 64)) < 0.5
    for name, model in models.items():
        score = partial(from_scratch, model, xaigate.Classifier.score, image, image // 2, regions, keep)
        first, rate = seconds(score), len(keep) / seconds(score)
        print(f"  {name} ({model.backend}, {model.precision}): {rate:,.0f} images a second; first call {first:.1f} s")
    return models


def compare(net: torch.nn.Module, images: list[np.ndarray], options: argparse.Namespace) -> None:
    device, samples, raced = options.device, options.samples, images[: options.repeats]
    models = our_models(net, device, images[0])
    first, exact = models["xaigate"], list(models.values())[-1]
    peers = {
        "as commonly used": lambda: Peer(net, device),
        "fp32": lambda: Peer(net, device).at_best_batch("fp32", images[0]),
        "channels last": lambda: Peer(net, device, channels_last=True).at_best_batch("channels last", images[0]),
        "tuned": lambda: tuned(net, device, images[0]),
    }
    peers = {name: peers[name]() for name in options.peers if name != "tuned" or has_half_precision(device)}
    shap_values(lambda batch: np.ones((len(batch), 3)), images[0], 0, 0, 10, 50)  # shap compiles on first use

    lime, shap = xaigate.Lime(samples=samples, estimator="classic"), xaigate.Shap(max_evals=samples, width=50)
    lime_peers = {f"lime, {name}": partial(peer.lime, samples) for name, peer in peers.items()}
    lime_peers |= {f"Captum, {name}": partial(peer.captum, samples) for name, peer in peers.items() if peer.batch}
    shap_peers = {f"shap, {name}": partial(peer.shap, samples) for name, peer in peers.items()}
    for title, explainer, rivals in (("LIME", lime, lime_peers), ("Partition SHAP", shap, shap_peers)):
        runners = {name: partial(ours, explainer, model) for name, model in models.items()}
        race(f"{title}, {samples} model calls", runners | rivals, raced)
        for name, model in list(models.items())[:-1]:
            errors = [relative_l2(ours(explainer, model, image), ours(explainer, exact, image)) for image in raced]
            print(f"  {name} differs from fp32 by {min(errors):.2%} to {max(errors):.2%} (relative L2)")
        if options.study:
            cases = [Case(str(seed), image, 0, seed) for seed, image in enumerate(images[: options.study])]
            taken = seconds(partial(list, from_scratch(first, explainer.explain_all, cases)))
            print(f"  Through {len(cases)} images: {len(cases) * samples / taken:,.0f} perturbations a second")
    for name, explainer in {"classic LIME": lime, "adjusted LIME": xaigate.Lime(samples), "SHAP": shap}.items():
        print(f"  Outside the scorer, {name}: {share_outside_scorer(explainer, first, images[0]):.1%}")


def main() -> None:
    parser = arguments(__doc__, samples=1000, images=2)
    parser.add_argument("--study", type=int, default=0, help="also explain so many images as one job")
    kinds = ["as commonly used", "fp32", "channels last", "tuned"]
    parser.add_argument(
        "--peers", nargs="+", choices=kinds, default=kinds, help="all but the first get their best batch"
    )
    options = parser.parse_args()
    images = chest_images(options.images, max(options.repeats, options.study))
    for net in networks(options):
        compare(net, images, options)


if __name__ == "__main__":
    main()
