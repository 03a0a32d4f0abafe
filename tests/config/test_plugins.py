"""The examples in docs/extending.md, run as they are printed."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.foreign import small_net
from xaigate import BadInput, Classifier, plugins
from xaigate.augment.base import Batch
from xaigate.config.settings import load_settings
from xaigate.config.study import load_study
from xaigate.steps import dvc_file, dvc_stages
from xaigate.steps.graph import in_order

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
IMAGE = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def examples(project, monkeypatch):
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (project / name).write_text(content, encoding="utf-8")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for file in project.iterdir():
        sys.modules.pop(file.stem, None)


@pytest.fixture(scope="module")
def model():
    return Classifier.from_torch(small_net(), classes=["a", "b"], size=32, device="cpu")


def test_the_explainer_gives_the_loss_from_greying_a_square(model):
    explainer = load_settings({"explainer": "occlusion.Occlusion", "explainer.side": "8"}).explainer.instance
    greyed = IMAGE.copy()
    greyed[8:16, 16:24] = 128
    whole, without = model.predict(np.stack([IMAGE, greyed]))[:, 1]
    assert explainer.explain(model, IMAGE, 1).attribution[8, 16] == pytest.approx(whole - without, rel=1e-3)


def test_the_augmentation_draws_a_gamma_for_each_image():
    gamma = load_settings({"aug": "gamma:Gamma", "aug.most": "2"}).aug.instance
    batch = gamma(Batch(torch.full((50, 1, 2, 2), 255 / 2), torch.zeros(50)), np.random.default_rng(0))
    drawn = -torch.log2(batch.images[:, 0, 0, 0] / 255)
    assert 0.5 <= drawn.min() < 0.6 and 1.8 < drawn.max() <= 2


def test_the_study_runs_with_all_three(cli):
    small = ["data.size=32", "data.phantoms.count=60", "train.epochs=1", "evaluate.images=4", "sanity.images=0"]
    done = cli("run", "mine.yaml", "model=test_resnet", "model.weights=random", "device=cpu", *small, "--json")
    assert done.code == 0, done.err
    assert "gamma" in Path(done.json["report"]).read_text(encoding="utf-8")
    assert {len(np.load(file)["weights"]) for file in Path("outputs").glob("explain/*/maps/*.npz")} == {16, 8}


def planned():
    plugins._source_digest.cache_clear()  # as in a new process
    dvc_stages.write_plan(["mine.yaml"])
    return {stage.name: dvc_file.plan_of(stage).read_text() for stage in in_order(load_study("mine.yaml", {}))}


@pytest.mark.parametrize(
    ("edited", "step", "arm"),
    [("gamma.py", "train", "gamma"), ("occlusion.py", "explain", "occlusion"), ("rings.py", "explain", "rings")],
)
def test_an_edit_changes_the_plan_of_its_own_stages_only(edited, step, arm):
    study = load_study("mine.yaml", {})
    dvc_file.write_pipeline(study, ["mine.yaml"])
    assert edited in dvc_file.pipeline(study, ["mine.yaml"])["stages"]["plan"]["deps"]
    before = planned()
    Path(edited).write_text(Path(edited).read_text(encoding="utf-8") + "CHANGED = True\n", encoding="utf-8")
    changed = {name for name, plan in planned().items() if plan != before[name]}
    assert changed == {name for name in before if name.startswith(step) and arm in name} != set()


def test_modules_that_a_plugin_imports_count_as_its_source(project):
    dvc_file.write_pipeline(load_study("mine.yaml", {}), ["mine.yaml"])
    Path("lab").mkdir()
    for name, content in {"lab/a.py": "from . import b", "lab/b.py": "import rings", "lab/unused.py": ""}.items():
        Path(name).write_text(content)
    Path("gamma.py").write_text(Path("gamma.py").read_text() + "def late():\n    from lab.a import b\n")
    found = [file.relative_to(project).as_posix() for file in plugins.source_files(["gamma.Gamma"])]
    assert found == ["gamma.py", "lab/a.py", "lab/b.py", "rings.py"]
    with pytest.raises(BadInput, match="Run: xaigate dvc mine"):
        planned()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"explainer": "occlusion.Oclusion"}, "cannot be imported"),
        ({"explainer": "rings.rings"}, "must be a @dataclass"),
        ({"explainer": "gamma.Gamma"}, r"must extend xaigate\.Explainer"),
        ({"aug": "occlusion.Occlusion"}, "must define __call__"),
        ({"explainer": "occlusion.Occlusion", "explainer.sides": "8"}, r"Did you mean 'explainer\.side'"),
        ({"explainer": "occlusion.Occlusion", "explainer.side": "big"}, r"Bad value 'big' for explainer\.side"),
    ],
)
def test_a_wrong_name_or_option_is_refused(overrides, message):
    with pytest.raises(BadInput, match=message):
        _ = load_settings(overrides).explainer.instance


def test_a_map_of_the_wrong_shape_is_refused(model):
    Path("occlusion.py").write_text(Path("occlusion.py").read_text().replace("lost[squares]", "lost"))
    with pytest.raises(BadInput, match=r"Occlusion\.attribute must return .* shape \(32, 32\)"):
        load_settings({"explainer": "occlusion.Occlusion"}).explainer.instance.explain(model, IMAGE)
