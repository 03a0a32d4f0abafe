"""Commands in processes of their own, as a user types them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
# A study with nothing to learn from, for tests of the plumbing.
TINY_STUDY = """
data.size: 32
data.phantoms.count: 90
models:
  tiny: {use: test_resnet, weights: random}
train.epochs: 1
augs: [none, mixup]
explainers:
  lime: {samples: 30}
evaluate.images: 4
sanity.images: 0
"""


def users_environment():
    """The virtual environment is active, pyenv is not on the PATH, and no MLflow store is configured."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_", "PYENV"))}
    return kept | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), "/usr/bin", "/bin"])}


def shell(command, folder, succeeds=True):
    """Everything that the command printed."""
    done = subprocess.run(shlex.split(command), cwd=folder, env=users_environment(), capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr
