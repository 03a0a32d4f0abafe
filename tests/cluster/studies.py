"""A small study with everything that a worker must be sent, and Ray nodes on loopback to run it on."""

import json
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tests.ports import free_port
from tests.shell import users_environment
from tests.stack.services import Service, wait_for
from xaigate.cluster.connection import LOOPBACK

IMAGES, CELLS = 17, 4  # three shards a cell
# Training, integrated gradients and the sanity check all differ with torch's number of threads.
STUDY = f"""
data.size: 32
data.phantoms.count: 150
models:
  tiny: {{use: test_resnet, weights: start.safetensors}}
train.epochs: 2
augs: [none, mixup]
explainers:
  refined_lime: {{samples: 40, segmenter: grid, segments: 16}}
  integrated_gradients: {{steps: 4}}
evaluate: {{images: {IMAGES}, metrics: [default, witness.mass]}}
sanity: {{images: 3, samples: 20, curve: false}}
tracking.images: false
device: cpu
"""
ON_RAY = ("executor=ray", "ray.files=[scale.txt]")
# Ray would make its workers nice, and other tests would starve them.
FOR_RAY = {"RAY_worker_niceness": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


@dataclass
class Project:
    folder: Path
    notes: Path

    @classmethod
    def make(cls, top, name):
        import timm
        import torch
        from safetensors.torch import save_file

        (folder := top / "projects" / name).mkdir(parents=True)
        (notes := top / "notes").mkdir(exist_ok=True)
        (folder / "study.yaml").write_text(STUDY)
        (folder / "scale.txt").write_text("2")
        shutil.copy(Path(__file__).with_name("witness.py"), folder)
        torch.manual_seed(0)
        save_file(timm.create_model("test_resnet").state_dict(), folder / "start.safetensors")
        return cls(folder, notes)

    def start(self, *words, **environment):
        own = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "PASSIVE", "WITNESS_NOTES": str(self.notes)}
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            command = [sys.executable, "-P", "-m", "xaigate", "run", "study.yaml", "--json", *words]
            variables = users_environment() | FOR_RAY | own | environment
            return subprocess.Popen(command, cwd=self.folder, env=variables, stdout=out, stderr=err)

    def run(self, *words, code=0, **environment):
        with self.start(*words, **environment) as process:
            assert process.wait() == code, self.said

    @property
    def said(self):
        return (self.folder / "err").read_text()

    @property
    def result(self):
        return json.loads((self.folder / "out").read_text())

    @property
    def scores(self):
        """Every image's, by the fingerprint of its cell's folder."""
        files = sorted(self.folder.glob("outputs/evaluate/[!.]*/scores.parquet"))
        return pd.concat({file.parent.name: pd.read_parquet(file) for file in files})

    def witnessed(self):
        """What the plug-in saw for each image since this was last asked."""
        log = self.notes / "scored"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return pd.DataFrame(map(json.loads, lines))


def assert_same_scores(found, expected):
    assert expected["metric"].eq("mass").sum() == IMAGES * CELLS
    assert expected["value"][expected["metric"].str.startswith("sanity_")].notna().any()
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@contextmanager
def nodes(top, environments):
    """One-core nodes, the head first. Where the system allows it, they cannot see the projects' folders."""
    port, started = free_port(), {}
    hide = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs none {top}/projects && exec "$@"',
        "-",
    ]
    can_hide = shutil.which("unshare") and subprocess.run([*hide, "true"], capture_output=True).returncode == 0
    head = ["-m", "xaigate.cluster.connection", "--head", f"--port={port}", "--no-monitor", "--block"]
    head += ["--num-cpus=1", "--num-gpus=0", '--resources={"TPU": 0}', "--object-store-memory=80000000"]
    head += ["--min-worker-port=0", "--max-worker-port=0", f"--temp-dir={top}/ray"]
    further = ["-P", Path(__file__).with_name("further_node.py"), f"127.0.0.1:{port}"]
    try:
        for name, environment in environments.items():
            (folder := top / name).mkdir()
            command = [*(hide if can_hide else []), sys.executable, *(further if started else head)]
            own = {"WITNESS_NODE": name, "WITNESS_NOTES": str(top / "notes"), "PYTHONUNBUFFERED": "1"}
            variables = users_environment() | LOOPBACK | FOR_RAY | own | environment
            node = started[name] = Service(top / f"{name}.log", command, cwd=folder, env=variables).start()
            wait_for(lambda node=node: "Ray runtime started" in node.tail, f"{name} is up", node)
        yield f"127.0.0.1:{port}", started
    finally:
        for node in reversed(started.values()):
            node.kill()
