import shlex
import shutil
import subprocess

import pytest
import yaml

from tests.shell import REPOSITORY
from xaigate.config.settings import load_settings
from xaigate.config.study import load_study
from xaigate.origin import without_login
from xaigate.release.gate.policy import load_policy


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def seen_by_git(folder):
    listed = subprocess.check_output(["git", "ls-files", "-z", "--others", "--exclude-standard"], cwd=folder, text=True)
    return set(filter(None, listed.split("\0")))


@pytest.fixture
def scans(project):
    (project / "my scans").mkdir()
    return project / "my scans"


def test_the_project_means_what_was_typed(cli, scans, monkeypatch):
    typed = "data.drop=[1,no] data.rename='{010: a}' train.epochs=3 seeds=[4,5] aug=mixup aug.p=0.25"
    typed += " explainer=shap gate=no_masks"
    made = cli(
        "init", "Études 2", "data.root=my scans", "gate.images=8", "profile=small", *shlex.split(typed), "--json"
    )
    monkeypatch.chdir(made.json["folder"])
    study = load_study("Etudes-2", {})
    data, settings = study.settings().data, study.settings()
    assert (data.root, data.drop, data.rename, data.size) == (str(scans), ("1", "no"), {"010": "a"}, 112)
    assert (study.seeds, study.axes["aug"], settings.aug.options["p"], settings.train.epochs) == (
        (4, 5),
        ["mixup"],
        0.25,
        3,
    )
    assert (settings.model_name, load_settings({"data": "project"}).data) == ("mobilenet", data)
    policy, _ = load_policy({})
    assert (policy.images, set(policy.waive)) == (8, {"localisation", "organ_hidden", "lesion_hidden"})


def test_a_preset_is_kept_whole(cli, scans, monkeypatch):
    preset = load_settings({"data": "ham10000", "data.root": str(scans)}).data
    monkeypatch.chdir(cli("init", "skin", "data=ham10000", f"data.root={scans}", "--json").json["folder"])
    assert load_study("skin", {}).settings().data == preset


def test_entry_points_and_workflow_are_the_repositorys_with_the_projects_defaults(cli, project):
    assert cli("init", "lungs").code == 0
    ours, theirs = (yaml.safe_load((top / "MLproject").read_text()) for top in (REPOSITORY, project / "lungs"))
    assert ours["entry_points"].keys() == theirs["entry_points"].keys()
    assert all(entry["command"].startswith("xaigate ") for entry in theirs["entry_points"].values())
    assert theirs["entry_points"]["main"]["parameters"]["study"]["default"] == "lungs"
    assert theirs["entry_points"]["train"]["parameters"]["data"]["default"] == "project"
    job = yaml.safe_load((project / "lungs/.github/workflows/gate.yml").read_text())["jobs"]["gate"]
    assert "'lungs'" in job["env"]["MODEL"]
    (installing,) = (step["run"] for step in job["steps"] if step.get("name") == "Install")
    assert "pip install -r requirements.txt" in installing
    lines = [line for name in ("requirements", "constraints") for line in (project / f"lungs/{name}.txt").open()]
    assert not [line for line in lines if line.startswith("xaigate")]
    assert f"pytest=={pytest.__version__}\n" in lines


@pytest.mark.parametrize("root", ["scans [old]", "in/#1 scans*", "data "])
def test_git_sees_no_image_and_no_result(cli, project, root):
    private = [
        f"{root}/sick/Doe.png",
        "outputs/sources/a.parquet",
        "mlflow.db",
        "mlruns/1/a",
        ".dvc/config.local",
        ".env",
    ]
    for name in private:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    made = cli("init", ".", f"data.root={root}", "--json").json
    assert seen_by_git(project) == set(made["written"])
    assert load_study(made["study"], {}).settings().data.root == root


def test_dvc_sees_the_images_and_not_the_table_of_their_names(cli, project, scans):
    from dvc.repo import Repo

    cli("init", ".", "data.root=my scans")
    with Repo(project) as repository:
        ignored = repository.dvcignore.is_ignored_file
        assert ignored(str(project / "outputs/sources/a.parquet"))
        assert not ignored(str(scans / "a.dcm"))
        assert repository.config["core"]["analytics"] is False
        assert repository.index.graph


def test_a_users_file_stops_it_before_anything_is_written(cli, project):
    (project / "MLproject").write_text("mine")
    (project / "dvc.yaml").symlink_to("elsewhere")
    before = contents(project)
    refused = cli("init", ".")
    assert (refused.code, "MLproject, dvc.yaml" in refused.err, contents(project)) == (2, True, before)


def test_ignore_files_are_added_to_and_a_second_init_changes_nothing(cli, project):
    (project / ".gitignore").write_bytes(mine := b"\xef\xbb\xbf/mlruns/\r\nd\xe9j\xe0")
    (project / ".dvc").mkdir()
    (project / ".dvc/config").write_text("[core]\n    remote = mine\n")
    assert cli("init", ".").code == 0
    assert (project / ".gitignore").read_bytes().startswith(mine + b"\n")
    assert "mine" in (project / ".dvc/config").read_text()
    before = contents(project)
    assert (cli("init", ".", "--json").json["written"], contents(project)) == ([], before)
    assert (cli("init", ".", "train.epochs=2").code, contents(project)) == (2, before)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["new", "data.rot=x"], "Did you mean 'data.root'"),
        (["new", "data.root=absent"], "absent, which does not exist"),
        (["new", "gate.acuracy_floor=0.9"], "gate.accuracy_floor"),
        (["new", "name=a'b"], "name may hold"),
        (["my scans/new", "data.root=my scans"], "must not lie among its data"),
        (["data.root=my scans"], "Name the folder first"),
        (["new", "--from", "xaigate"], "not on PyPI"),
        (["new", "--from", "git+https://me:secret@example.invalid/x.git"], "without a password"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(cli, project, scans, words, message):
    refused = cli("init", *words)
    assert (refused.code, list(project.rglob("*"))) == (2, [scans])
    assert message in refused.err


def test_a_file_in_the_way_is_named(cli, project):
    (project / "notes").touch()
    assert "is a file" in cli("init", "notes").err
    assert "Not a directory" in cli("init", "notes/project").err
    shutil.move(project / "notes", project / "conf")
    assert (cli("init", ".").code, list(project.iterdir())) == (2, [project / "conf"])


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("https://me:p@ss@host/x.git", "https://host/x.git"),
        ("https://token@host/x.git@v1", "https://host/x.git@v1"),
        ("ssh://git@host/x.git", "ssh://git@host/x.git"),
        ("https://${USER}:${TOKEN}@host/x.whl", "https://${USER}:${TOKEN}@host/x.whl"),
        ("file:///home/a@b/x", "file:///home/a@b/x"),
    ],
)
def test_a_pin_holds_no_login(url, kept):
    assert without_login(url) == kept


def test_a_bare_command_means_the_projects_own_study(cli, scans, monkeypatch):
    monkeypatch.chdir(cli("init", "lesions", "data.root=my scans", "--json").json["folder"])
    assert "now runs lesions" in cli("dvc").out
    shutil.copy("pipelines/lesions.yaml", "pipelines/other.yaml")
    assert "Name one of lesions, other" in cli("run").err
