"""Peak memory and processor time of explain and evaluate, by the number of images. Each count has its own process.

python -m benchmarks.memory [KEY=VALUE]...
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from xaigate.config.overrides import parse_overrides
from xaigate.config.settings import load_settings
from xaigate.steps.evaluate import evaluate
from xaigate.steps.explain import explain, explained_rows
from xaigate.steps.prepare import prepare
from xaigate.steps.subject import Subject
from xaigate.steps.train import BUNDLE, train

COUNTS = (10, 1000)
WORDS = {"data.size": 96, "data.phantoms.count": 1600, "model": "test_resnet", "model.weights": "random"}
WORDS |= {"train.epochs": 1, "explainer.samples": 30, "explainer.segmenter": "grid", "explainer.segments": 16}
WORDS |= {"evaluate.split": "train", "sanity.images": 0}


def measure(words: dict, images: int) -> None:
    settings = load_settings(words | {"evaluate.images": images or 1})
    data = prepare(settings.data, settings.workspace, settings.expectations)
    subject = Subject(train(settings, data) / BUNDLE, settings)
    if not images:
        return

    def report(step: str, start: float) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        seconds, count = time.process_time() - start, len(explained_rows(maps, data))
        print(f"{count:5} images, {step}: peak {peak:.0f} MiB so far, {seconds:.1f} s of processor time", flush=True)

    start = time.process_time()
    maps = explain(settings, subject, data)
    report("explain", start)
    start = time.process_time()
    evaluate(settings, subject, data, maps)
    report("evaluate", start)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = WORDS | {"workspace": Path(folder)} | parse_overrides(sys.argv[1:])
        for images in (0, *COUNTS):  # the first only prepares and trains
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(measure, words, images).result()


if __name__ == "__main__":
    main()
