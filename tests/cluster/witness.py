"""A user's plug-ins, copied into the project as `witness.py`. They tell the test where they ran."""

import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from xaigate.machine import cores
from xaigate.metrics.base import Scale, metric
from xaigate.metrics.score import Score


@metric(Scale("mass", "neither", "none"))
def mass(evidence):
    import cv2
    import torch
    from threadpoolctl import threadpool_info

    notes, node = Path(os.environ["WITNESS_NOTES"]), os.environ.get("WITNESS_NODE")
    if (notes / f"hold-{node}").exists():
        (notes / "held").touch()
        time.sleep(600)
    blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    seen = {
        "node": node,
        "pid": os.getpid(),
        "file": __file__,
        "mlflow": [name for name in os.environ if name.startswith("MLFLOW_") and "TELEMETRY" not in name],
        "pools": [cores(), cv2.getNumThreads(), blas, len(os.sched_getaffinity(0))],
        "torch": torch.get_num_threads(),
    }
    with (notes / "scored").open("a") as log:
        log.write(json.dumps(seen) + "\n")
    return [Score("mass", float(abs(evidence.explanation.attribution).sum()) * float(Path("scale.txt").read_text()))]


@dataclass(frozen=True)
class Faulty:
    fatal: bool = False

    def __call__(self, batch, rng):
        if self.fatal:
            os._exit(1)
        print("A line on stdout.", file=sys.stdout, flush=True)
        raise ZeroDivisionError("planted")
