import hashlib
import json
import shutil
import subprocess
import sys

import pytest
import timm
from safetensors.torch import save_file

from tests.installed.environments import install, package_of, run
from tests.installed.manual import write_scans

pytestmark = pytest.mark.slow
ALONE = ["unshare", "--map-root-user", "--net"]


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def pin(environment, folder, *words):
    made = json.loads(run(["xaigate", "init", folder, "--json", *words], "/", environment))
    assert (folder / "requirements.txt").read_text().splitlines()[-1] == made["requirement"]
    return made["requirement"]


def test_the_wheel_holds_every_file_of_the_package_and_every_block_and_study(from_wheel, repository):
    package = package_of(from_wheel)
    assert files_in(repository / "src/xaigate") <= files_in(package)
    for folder in ("conf", "pipelines"):
        assert files_in(repository / folder) == files_in(package / "shipped" / folder)


def test_a_project_pins_the_wheel_by_its_digest(from_wheel, wheel, tmp_path):
    assert pin(from_wheel, tmp_path) == f"{wheel.as_uri()}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"


def test_a_git_url_gives_the_same_package_and_is_pinned_by_its_commit(from_wheel, repository, tmp_path):
    from_git = install(tmp_path / "first", f"git+{repository.as_uri()}")
    assert files_in(package_of(from_git)) == files_in(package_of(from_wheel))
    commit = run(["git", "rev-parse", "HEAD"], repository, from_git).strip()
    assert pin(from_git, tmp_path / "project") == f"git+{repository.as_uri()}@{commit}"
    again = install(tmp_path / "second", "--requirement", tmp_path / "project/requirements.txt")
    assert pin(again, tmp_path / "project") == f"git+{repository.as_uri()}@{commit}"


def test_a_checkout_is_pinned_by_its_commit_until_it_is_changed(repository, tmp_path):
    checkout = shutil.copytree(repository, tmp_path / "a checkout")
    (record := tmp_path / "xaigate-0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: xaigate\nVersion: 0\n")
    (record / "direct_url.json").write_text(json.dumps({"url": checkout.as_uri(), "dir_info": {"editable": True}}))
    ask = [sys.executable, "-c", "from xaigate.origin import requirement; print(requirement(), end='')"]
    commit = run(["git", "rev-parse", "HEAD"], checkout, None).strip()
    assert run(ask, tmp_path, None) == f"git+{checkout.as_uri()}@{commit}"
    (checkout / "README.md").write_text("Changed")
    assert run(ask, tmp_path, None) == checkout.as_uri()


def test_without_a_record_of_its_source_a_project_is_refused(wheel, tmp_path):
    by_name = install(tmp_path / "environment", "--find-links", wheel.parent, "xaigate")
    refused = subprocess.run(["xaigate", "init", "project"], cwd=tmp_path, env=by_name, capture_output=True, text=True)
    assert (refused.returncode, "--from URL" in refused.stderr, (tmp_path / "project").exists()) == (2, True, False)
    assert pin(by_name, tmp_path / "project", "--from", wheel.as_uri()) == wheel.as_uri()


def test_a_project_runs_with_no_network_on_weights_from_a_folder(from_wheel, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ALONE, "true"]).returncode:
        pytest.skip("This system gives no network namespace")
    write_scans(tmp_path / "my scans", 60, 32)
    (tmp_path / "weights").mkdir()
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "weights/test_resnet.safetensors")
    offline = from_wheel | {"HF_HOME": str(tmp_path / "empty cache")}
    settings = "model=test_resnet model.weights=weights data.size=32 train.epochs=1 aug=none explainer=grad_cam"
    words = ["a project", "data.root=my scans", "evaluate.images=4", "sanity.images=0", *settings.split()]
    run([*ALONE, "xaigate", "init", *words], tmp_path, offline)
    assert "Best model: models:/a-project/1" in run([*ALONE, "mlflow", "run", "."], tmp_path / "a project", offline)
    assert (
        json.loads(next(tmp_path.glob("a project/outputs/prepare/*/dataset.json")).read_text())["name"] == "a-project"
    )
