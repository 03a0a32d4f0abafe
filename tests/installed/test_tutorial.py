"""The tutorial, from a wheel; then the workflow of the project that it makes, in a clone that lacks the raw images."""

import json
import re
import shutil

import pytest
import yaml

from tests.installed.environments import run
from tests.installed.manual import Reader, commands_of, write_scans
from tests.shell import REPOSITORY

pytestmark = pytest.mark.slow

SMALL = "data.size=64 train.epochs=5 aug=none explainer=grad_cam evaluate.images=4 sanity.images=0"


@pytest.fixture(scope="module")
def tutorial(from_wheel, tmp_path_factory):
    """The project's folder, and what each command printed."""
    home = tmp_path_factory.mktemp("a home")
    write_scans(home / "scans", 600, 64)
    reader = Reader(home, from_wheel, home, added={"xaigate prepare": "data.size=32", "xaigate init": SMALL})
    printed = {command: reader.type(command) for command in commands_of(REPOSITORY / "docs/tutorial.md")}
    shutil.rmtree(home / "scans")
    return reader.folder, printed


def run_workflow(project, event, environment):
    """The job's own commands, but for the installation, in a new clone. Returns it and the job's summary."""
    clone, exported, summary = (project.with_name(f"{event} {name}") for name in ("clone", "exported", "summary"))
    run(["git", "clone", "--quiet", project, clone], project, environment)
    exported.touch()
    job = yaml.safe_load((clone / ".github/workflows/gate.yml").read_text())["jobs"]["gate"]
    # With no secret and no variable set, an expression gives its last alternative.
    defaults = {key: re.sub(r"\$\{\{.*?(?:'([^']*)' )?\}\}", r"\1", text) for key, text in job["env"].items()}
    environment = environment | defaults | {"GITHUB_ENV": str(exported), "GITHUB_STEP_SUMMARY": str(summary)}
    for step in job["steps"]:
        if (
            "run" in step
            and step["name"] != "Install"
            and set(re.findall(r"== '(\w+)'", step.get("if", ""))) <= {event}
        ):
            environment |= dict(line.split("=", 1) for line in exported.read_text().splitlines())
            run(["bash", "-eo", "pipefail", "-c", step["run"]], clone, environment)
    return clone, summary.read_text()


def test_the_tutorial_ends_with_a_champion(tutorial):
    _, printed = tutorial
    assert "is now models:/lesions@champion" in printed["xaigate promote models:/lesions@candidate"]


def test_git_and_the_remote_hold_no_file_name_of_an_image(tutorial, from_wheel):
    project, _ = tutorial
    tracked = [project / name for name in run(["git", "ls-files"], project, from_wheel).splitlines()]
    pushed = [file for file in (project.parent / "storage").rglob("*") if file.is_file()]
    assert project / "dvc.lock" in tracked
    assert not [file for file in tracked if "outputs" in file.parts or "mlflow" in file.name or "mlruns" in file.parts]
    assert pushed
    assert not [file for file in tracked + pushed if re.search(rb"images/\d{3}\.png", file.read_bytes())]


def test_a_push_promotes_on_a_runner_that_has_only_the_remote(tutorial, from_wheel):
    clone, summary = run_workflow(tutorial[0], "push", from_wheel)
    assert json.loads((clone / "outputs/verdict/verdict.json").read_text())["passed"]
    assert "organ_hidden" in summary
    assert "Champion: models:/lesions/1" in run(["xaigate", "history", "lesions"], clone, from_wheel)
