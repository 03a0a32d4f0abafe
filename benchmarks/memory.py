"""Memory, processor time and disk of explain and evaluate, by the number of images. Each has its own process.

python -m benchmarks.memory [images=10,1000] [KEY=VALUE]...
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from xaigate.cluster.store import files_in
from xaigate.config.overrides import parse_overrides
from xaigate.config.settings import load_settings
from xaigate.steps.evaluate import evaluate
from xaigate.steps.explain import explain
from xaigate.steps.prepare import prepare
from xaigate.steps.shards import ShardsToDo, compute_shards, looking
from xaigate.steps.subject import Subject
from xaigate.steps.train import BUNDLE, train

WORDS = {"data.size": 64, "data.phantoms.count": 1600, "model": "test_resnet", "model.weights": "random"}
WORDS |= {"train.epochs": 1, "explainer.samples": 30, "explainer.segmenter": "grid", "explainer.segments": 16}
WORDS |= {"evaluate.split": "train", "sanity.images": 0}


def measure(words: dict, images: int) -> None:
    settings = load_settings(words | {"evaluate.images": images or 1})
    data = prepare(settings.data, settings.workspace, settings.expectations)
    subject = Subject(train(settings, data) / BUNDLE, settings)
    if not images:
        return

    def report(step: Callable[[], Path]) -> Path:
        try:
            with looking():
                return step()
        except ShardsToDo as pending:
            job = pending.jobs[-1]
        start = time.process_time()
        compute_shards(job.compute, job.work, job.shards)
        computed = time.process_time()
        job.run()
        joined, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        size = sum(file.stat().st_size for file in files_in(job.folder).values())
        print(
            f"{job.work.images:5} images, {job.step}: shards {computed - start:.2f} s, join {joined - computed:.2f} s, "
            f"{size / 1e6:.2f} MB; peak so far {peak:.0f} MiB",
            flush=True,
        )
        return job.folder

    maps = report(lambda: explain(settings, subject, data))
    report(lambda: evaluate(settings, subject, data, maps))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = WORDS | {"workspace": Path(folder)} | parse_overrides(sys.argv[1:])
        counts = map(int, words.pop("images", "10,1000").split(","))
        for images in (0, *counts):  # the first only prepares and trains
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(measure, words, images).result()


if __name__ == "__main__":
    main()
