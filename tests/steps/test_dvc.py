import json
import re
import shutil

import pytest
import yaml
from PIL import Image

from tests.shell import REPOSITORY, TINY_STUDY, shell
from xaigate.config.study import load_study
from xaigate.steps.dvc_file import pipeline

COMMIT = "git -c user.name=test -c user.email=test@example.invalid commit -qam"


def ran(output):
    return set(re.findall(r"Running stage '(.*)'", output))


def digest(project):
    return json.loads((project / "outputs/dvc/prepare/dataset.json").read_text())["digest"]


@pytest.fixture(scope="module")
def project(tmp_path_factory, phantoms):
    """A DVC project that has been reproduced once, on raw files named after patients that lie outside it."""
    raw, project = tmp_path_factory.mktemp("raw"), tmp_path_factory.mktemp("project")
    for row in range(0, len(phantoms), 3):
        (folder := raw / phantoms.manifest["label"][row]).mkdir(exist_ok=True)
        Image.fromarray(phantoms.image(row)).save(folder / f"MRN{row}.png")
    (project / "study.yaml").write_text(TINY_STUDY + f"data.root: {raw}\n")
    for name in (".gitignore", ".dvc/config", ".dvc/.gitignore"):
        (project / name).parent.mkdir(exist_ok=True)
        shutil.copy(REPOSITORY / name, project / name)
    shell("git init -q", project)
    shell("xaigate dvc study.yaml", project)
    assert len(ran(shell("dvc repro", project))) == 9
    return project


def test_the_committed_pipeline_is_the_quickstarts(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    assert yaml.safe_load((REPOSITORY / "dvc.yaml").read_text()) == pipeline(
        load_study("quickstart", {}), ["quickstart"]
    )


def test_a_second_repro_does_nothing(project):
    assert "up to date" in shell("dvc repro", project)


def test_metrics_and_plots_show_every_arm(project):
    assert "mixup.balanced_accuracy" in shell("dvc metrics show", project)
    assert "tiny-mixup-0-0" in shell("dvc plots show --json", project)


def test_one_changed_setting_reruns_only_its_cells(project):
    with (project / "study.yaml").open("a") as study:
        study.write("augs.mixup.p: 1.0\n")
    cell = "tiny-mixup-0-0"
    expected = {"plan", f"train@{cell}", f"explain@{cell}-lime", f"evaluate@{cell}-lime", "compare"}
    assert ran(shell("dvc repro", project)) == expected


def test_another_clone_trains_without_the_raw_files_and_can_go_back(project, tmp_path):
    remote, clone, first = tmp_path / "remote", tmp_path / "clone", digest(project)
    shell(f"dvc remote add -d store {remote}", project)
    shell("git add .", project)
    shell(f"{COMMIT} first", project)
    shell("dvc push", project)
    raw = yaml.safe_load((project / "study.yaml").read_text())["data.root"]
    shell(f"rm {raw}/healthy/MRN0.png", project)
    shell("dvc repro prepare", project)
    shell(f"{COMMIT} second", project)
    shell("dvc push prepare", project)
    shutil.rmtree(raw)
    assert not [file for file in remote.rglob("*") if file.is_file() and re.search(rb"MRN\d+\.png", file.read_bytes())]

    shell(f"git clone -q {project} {clone}", tmp_path)
    shell("dvc pull prepare", clone)
    assert digest(clone) == digest(project) != first
    shell("git checkout -q HEAD~1", clone)
    shell("dvc pull prepare", clone)
    assert digest(clone) == first
    shell(
        "xaigate train data.prepared=outputs/dvc/prepare model=test_resnet model.weights=random train.epochs=1", clone
    )
    assert first in next(clone.glob("outputs/train/*/bundle/bundle.json")).read_text()
