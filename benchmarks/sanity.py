"""The sanity check beside the lime package run again for every stage, on the same randomised networks.

python -m benchmarks.sanity --weights DENSENET.safetensors --images DIR
"""

from dataclasses import replace
from functools import partial

import numpy as np

import xaigate
from benchmarks.peers import CLASSES, Peer, arguments, chest_images, from_scratch, networks, yardstick
from benchmarks.stopwatch import race
from xaigate.explainers.base import Case
from xaigate.metrics.sanity import sanity_check
from xaigate.metrics.settings import SanitySettings
from xaigate.models.randomise import randomised, stages_of

CALIBRATION_IMAGES = 32


def by_lime(model: xaigate.Classifier, peer: Peer, calibration: np.ndarray, samples: int, cases: list[Case]) -> None:
    """The same maps: trained, trained with another seed, and each stage. It is spared comparing them."""
    for case in cases:
        for seed in (case.seed, case.seed + 1):
            peer.lime(samples, case.image, seed)
    stages = list(stages_of(model.network))
    draws = [(stages[:depth], cases) for depth in range(1, len(stages))] + [(stages, [case]) for case in cases]
    for destroyed, explained in draws:
        on_it = replace(peer, net=randomised(model.network, destroyed, calibration, explained[0].seed).body)
        for case in explained:
            on_it.lime(samples, case.image, case.seed)


def ours(
    model: xaigate.Classifier, lime: xaigate.Lime, settings: SanitySettings, calibration: np.ndarray, cases: list[Case]
) -> None:
    result = from_scratch(model, sanity_check, lime, cases, range(len(cases)), calibration, settings)
    positions = [score.value for scores in result.scores for score in scores if score.metric == "sanity_position_rank"]
    print(f"  {lime.estimator}, {settings.samples} samples: {result.status}; rank position {np.mean(positions):.2f}")


def main() -> None:
    options = arguments(__doc__, samples=1000, images=4).parse_args()
    images = chest_images(options.images, options.repeats + CALIBRATION_IMAGES)
    cases = [Case(str(seed), image, 0, seed) for seed, image in enumerate(images[CALIBRATION_IMAGES:])]
    calibration, samples = np.stack(images[:CALIBRATION_IMAGES]), options.samples
    for net in networks(options):
        model = xaigate.Classifier.from_torch(net, classes=CLASSES, device=options.device)
        classic = xaigate.Lime(samples, estimator="classic")
        runners = {
            "xaigate, same samples": partial(ours, model, classic, SanitySettings(samples=samples), calibration),
            "xaigate, verdict only": partial(ours, model, xaigate.Lime(), SanitySettings(curve=False), calibration),
            "lime": partial(by_lime, model, yardstick(net, options.device, images[0]), calibration, samples),
        }
        race(f"The sanity check of {len(cases)} images, {samples} samples", runners, [cases])


if __name__ == "__main__":
    main()
