"""LIME's adjusted estimator beside the classic one: its error at equal samples, its limit, and its intervals.

python -m benchmarks.estimator BUNDLE IMAGES
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
import pandas as pd

import xaigate
from xaigate.data.layout.inventory import image_files
from xaigate.explainers.lime import SAMPLES_TO_ADJUST

SEGMENTS = (25, 60, 110, 170)  # asked of SLIC, which gives somewhat fewer
SAMPLES, REPEATS, NORMAL_95 = 1000, 3, 1.96


def gaps(first: xaigate.Explanation, second: xaigate.Explanation) -> np.ndarray:
    """Between the weights, in standard errors of the difference."""
    return (first.weights - second.weights) / np.hypot(first.stderr, second.stderr)


def trials(model: xaigate.Classifier, image: np.ndarray, segments: int, endless: int) -> Iterator[dict[str, float]]:
    lime = xaigate.Lime(segmenter="slic", segments=segments)
    count = lime.segment(image).max() + 1
    reference = replace(lime, estimator="classic", samples=endless).explain(model, image, seed=0)
    fewest = SAMPLES_TO_ADJUST * count
    for samples in (SAMPLES, fewest) if 2 * fewest < SAMPLES else (max(SAMPLES, fewest),):
        classic, adjusted = (
            [
                replace(lime, estimator=estimator, samples=samples).explain(model, image, seed=seed)
                for seed in range(1, REPEATS + 1)
            ]
            for estimator in ("classic", "adjusted")
        )
        spreads = [np.var([run.weights for run in runs], axis=0).sum() for runs in (classic, adjusted)]
        pooled = replace(
            adjusted[0],
            weights=np.mean([run.weights for run in adjusted], axis=0),
            stderr=np.linalg.norm([run.stderr for run in adjusted], axis=0) / REPEATS,
        )
        yield {
            "segments": count,
            "samples": samples,
            "classic variance / adjusted": spreads[0] / spreads[1],
            "gap to the limit (1 is no bias)": np.sqrt(np.mean(gaps(pooled, reference) ** 2)),
            "covers the limit": np.mean([abs(gaps(run, reference)) < NORMAL_95 for run in adjusted]),
            "covers another seed": np.mean([abs(gaps(*pair)) < NORMAL_95 for pair in combinations(adjusted, 2)]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument(
        "--endless", type=int, default=8000, help="samples of the classic run that stands for the limit"
    )
    options = parser.parse_args()
    model = xaigate.Classifier.load(options.bundle, precision="fp32")
    files = np.random.default_rng(0).choice(image_files([options.images]), options.count, replace=False)
    images = (xaigate.read_image(file, **asdict(model.signature.preprocessing)) for file in files)
    table = pd.DataFrame(
        row
        for image, segments in zip(images, cycle(SEGMENTS), strict=False)
        for row in trials(model, image, segments, options.endless)
    )
    print(table.round(3).to_string(index=False))
    print(table.groupby(table["samples"] >= SAMPLES).agg(["min", "median", "mean", "max"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
