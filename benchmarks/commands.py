"""Each command from a cold start, and LIME's memory by the number of samples.

python -m benchmarks.commands IMAGES [KEY=VALUE]...      IMAGES is a data set; the settings are for training on it
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAINING = ["model=resnet18", "data.size=112", "train.epochs=2"]


def run(title: str, *words: str) -> dict:
    start = time.perf_counter()
    command = [sys.executable, "-m", "xaigate", *words, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    taken, code = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    print(f"{title:<44}{taken:8.2f} s {usage.ru_maxrss / 2**20:6.2f} GB   exit {code}", flush=True)
    return json.loads(printed) if printed.startswith(b"{") else {}


def main() -> None:
    root = Path(sys.argv[1]).resolve()
    file = str(min(path for path in root.rglob("*.png") if "mask" not in str(path).lower()))
    settings = [f"data.root={root}", *TRAINING, *sys.argv[2:]]
    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        run("--help", "train", "--help")
        run("a refused setting", "train", "train.epoch=2")
        run("prepare", "prepare", *settings)
        run("train", "train", *settings)
        trained = run("train, already done", "train", *settings)
        run("explain a file, 10 samples, by URI", "explain", trained["model"], file, "explainer.samples=10")
        for samples in (12, 1000, 4000, 40_000):
            run(
                f"explain a file, {samples} samples", "explain", trained["bundle"], file, f"explainer.samples={samples}"
            )
        run("evaluate", "evaluate", trained["model"])
        run("promote", "promote", trained["model"], "name=timed")
        run("history", "history", "timed")
        run("doctor", "doctor")


if __name__ == "__main__":
    main()
