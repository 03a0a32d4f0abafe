"""One study on one and on two one-core Ray workers. Each is the whole command, report and MLflow included.

python -m benchmarks.cluster [--images 48] [--samples 1000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

DATA = ("data.size=64", "data.phantoms.count=300")
STUDY = """
models: {resnet18: {weights: random}}
train.epochs: 2
augs: [none, flip_crop]
explainers: {lime: {segmenter: grid}}
sanity.images: 0
device: cpu
"""


def xaigate(folder: Path, *words: str) -> dict:
    folder.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    done = subprocess.run(
        [sys.executable, "-m", "xaigate", *words, "--json"], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=48, help="of each of the two cells")
    parser.add_argument("--samples", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        top = Path(temporary)
        (top / "study.yaml").write_text(STUDY)
        prepared = (top / "data" / xaigate(top / "data", "prepare", *DATA)["manifest"]).parent
        study = [str(top / "study.yaml"), f"data.prepared={prepared}", f"evaluate.images={options.images}"]
        study += [f"explainer.samples={options.samples}", "executor=ray", "ray.cpus=1", "ray.threads=1"]
        seconds, scores = {}, {}
        for workers in (1, 2):
            start = time.perf_counter()
            xaigate(folder := top / str(workers), "run", *study, f"ray.workers={workers}")
            seconds[workers] = time.perf_counter() - start
            scores[workers] = pd.concat(map(pd.read_parquet, sorted(folder.glob("outputs/evaluate/*/scores.parquet"))))
            print(f"{workers} one-core worker(s): {seconds[workers]:.1f} s", flush=True)
    pd.testing.assert_frame_equal(scores[1], scores[2], check_exact=True)
    print(f"Two are {seconds[1] / seconds[2]:.2f}× as fast as one, with the same {len(scores[1])} scores.")


if __name__ == "__main__":
    main()
