"""The time that adjusted LIME takes to reach the error of the lime package at 4,000 samples.

python -m benchmarks.equal_error --weights DENSENET.safetensors --images DIR
"""

import numpy as np

import xaigate
from benchmarks.peers import CLASSES, Peer, arguments, chest_images, from_scratch, networks, yardstick
from benchmarks.stopwatch import timed
from tests.stock import relative_l2

SHARES = (0.08, 0.1, 0.125, 0.16, 0.2, 0.25, 0.35, 0.5, 0.7, 1)  # of lime's samples
SEEDS = (1, 2, 3)


def compare(model: xaigate.Classifier, peer: Peer, image: np.ndarray, samples: int) -> None:
    """The truth is an adjusted run with as many samples as lime's. Ours gets the first budget that is as near to it."""
    truth = xaigate.Lime(samples).explain(model, image, 0, seed=100)
    stock, stock_time = timed(peer.lime, samples, image)
    stock_error = relative_l2(stock, truth.weights)
    for share in SHARES:
        explain = xaigate.Lime(round(share * samples)).explain
        runs, times = zip(*(timed(from_scratch, model, explain, image, 0, seed) for seed in SEEDS), strict=True)
        error, taken = np.sqrt(np.mean([relative_l2(run.weights, truth.weights) ** 2 for run in runs])), np.mean(times)
        if error <= stock_error:
            break
    print(
        f"  {len(truth.weights)} segments: lime {stock_error:.1%} in {stock_time:.1f} s; xaigate {error:.1%} with "
        f"{round(share * samples)} samples in {taken:.2f} s ({stock_time / taken:.1f}×); the truth is within "
        f"{np.linalg.norm(truth.stderr) / np.linalg.norm(truth.weights):.1%}",
        flush=True,
    )


def main() -> None:
    options = arguments(__doc__, samples=4000, images=2).parse_args()
    images = chest_images(options.images, options.repeats)
    for net in networks(options):
        model = xaigate.Classifier.from_torch(net, classes=CLASSES, device=options.device)
        peer = yardstick(net, options.device, images[0])
        for image in images:
            compare(model, peer, image, options.samples)


if __name__ == "__main__":
    main()
