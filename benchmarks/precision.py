"""What `precision=auto` gains over fp32, and how far it moves LIME's weights.

python -m benchmarks.precision BUNDLE IMAGES
"""

import argparse
from dataclasses import asdict
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

import xaigate
from benchmarks.peers import from_scratch
from benchmarks.stopwatch import timed
from tests.stock import relative_l2
from xaigate.data.layout.inventory import image_files


def trial(auto: xaigate.Classifier, exact: xaigate.Classifier, lime: xaigate.Lime, image: np.ndarray) -> dict:
    target = int(exact.classify(image[None])[0])
    auto.expect(lime.calls)
    (quick, quick_time), (full, full_time) = (
        timed(from_scratch, m, lime.explain, image, target) for m in (auto, exact)
    )
    return {
        "precision": auto.precision,
        "estimator": lime.estimator,
        "gain": full_time / quick_time,
        "moved, %": 100 * relative_l2(quick.weights, full.weights),
        "standard error, %": 100 * np.linalg.norm(full.stderr) / np.linalg.norm(full.weights),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--samples", type=int, default=1000)
    options = parser.parse_args()
    auto, exact = (xaigate.Classifier.load(options.bundle, precision=precision) for precision in ("auto", "fp32"))
    files = np.random.default_rng(0).choice(image_files([options.images]), options.count, replace=False)
    limes = cycle(xaigate.Lime(options.samples, estimator=kind, scale_kernel=True) for kind in ("adjusted", "classic"))
    table = pd.DataFrame(
        trial(auto, exact, lime, xaigate.read_image(file, **asdict(auto.signature.preprocessing)))
        for file, lime in zip(files, limes, strict=False)
    )
    print(table.round(2).to_string(index=False))
    summary = table.drop(columns="estimator").groupby("precision").agg(["count", "min", "median", "max"])
    print(summary.T.round(2).to_string())


if __name__ == "__main__":
    main()
