import re
import shutil

import pytest

from tests.installed.manual import Reader, commands_of, starts, write_scans
from tests.shell import REPOSITORY, users_environment

pytestmark = pytest.mark.slow

DATA = "data.size=32 data.phantoms.count=90"
TRAINING = "model=test_resnet model.weights=random train.epochs=1"
SCORES = "evaluate.images=2 sanity.images=0"
STUDY = f"{DATA} {TRAINING} {SCORES} aug=none explainer=grad_cam"
TINY = {
    "xaigate prepare": DATA,
    "xaigate train": f"{DATA} {TRAINING}",
    "xaigate evaluate": SCORES,
    "xaigate promote": "gate.images=5 gate.sanity_images=5 gate.explainer.samples=60 gate.sanity_samples=60",
    **dict.fromkeys(("xaigate run", "xaigate init", "xaigate dvc"), STUDY),
    "mlflow run": "-P model=test_resnet -P model.weights=random -P data.size=32 -P train.epochs=1",
}
# These would fetch gigabytes. The reader starts in a clone with its environment active, and test_package.py installs.
INSTALLING = re.compile(r"git clone|cd xaigate$|(\S*python\S* -m |uv )?(pip install|venv)|(\.|source) \S*activate")


def test_every_command_of_the_readme_runs(repository, tmp_path):
    clone = shutil.copytree(repository, tmp_path / "clone")
    scans = write_scans(tmp_path / "scans", 60, 32)
    placeholders = {
        r"(?<=data\.root=)DIR\b": scans,
        r"\bDIR\b": "project",
        r"\bNAME\b": "scans",
        r"\bcase\.\w+": scans / "lesion/images/002.png",
    }
    environment = users_environment() | {"BROWSER": "true"}
    # A model that has learnt nothing is refused; the tutorial's is promoted.
    reader = Reader(clone, environment, tmp_path, added=TINY, allowed={"xaigate promote": 1})
    reader.type("xaigate dvc quickstart")
    commands = [command for command in commands_of(REPOSITORY / "README.md") if not INSTALLING.match(command)]
    assert sum(starts(command, "xaigate") for command in commands) >= 5
    for command in commands:
        for placeholder, value in placeholders.items():
            command = re.sub(placeholder, str(value), command)
        if starts(command, "make"):
            # The target must exist. Of its recipe, xaigate's commands are run: the rest installs, or is this test.
            for step in re.findall(r"^\.venv/bin/(xaigate .*)", reader.type(f"{command} --dry-run"), re.MULTILINE):
                reader.type(step)
        else:
            printed = reader.type(command)
            assert not starts(command, "xaigate promote") or re.search("Gate (passed|refused)", printed), printed
