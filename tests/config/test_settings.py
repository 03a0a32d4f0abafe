import subprocess
import sys

import pytest

from xaigate.config.files import available
from xaigate.config.overrides import parse_overrides
from xaigate.config.settings import load_settings
from xaigate.config.study import load_study
from xaigate.errors import BadInput
from xaigate.steps.graph import stages
from xaigate.steps.preflight import check_study


def load(*words):
    return load_settings(parse_overrides(words))


def study(name, *words):
    return load_study(name, parse_overrides(words))


def test_options_modify_their_block_in_any_order():
    settings = load("aug.p=0.25", "aug=mixup", "--train.batch", "48", "model.hidden=[8,4]", "seed=default")
    assert (settings.aug.instance.p, settings.train.batch, settings.model.hidden, settings.seed) == (
        0.25,
        48,
        (8, 4),
        0,
    )


def test_text_stays_text():
    data = load("data.root=/scans/2020 (a=b) ${HOME}", "data.drop=[no,007]", "data.name=1e3").data
    assert (data.root, data.drop, data.name) == ("/scans/2020 (a=b) ${HOME}", ("no", "007"), "1e3")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["aug=mixpu"], "Did you mean 'mixup'"),
        (["aug=mixup", "aug.p=banana"], "'banana' for aug.p"),
        (["aug=mixup", "aug.p=1.5"], "aug.p"),
        (["aug.p=0.5"], "aug=none has no such option"),
        (["train.epoch=3"], "Did you mean 'train.epochs'"),
        (["epochs=3"], "Did you mean 'train.epochs'"),
        (["train.epochs=0"], "train.epochs must be positive"),
        (["train.epochs=2.5"], "train.epochs"),
        (["device=tpu"], "'tpu' for device"),
        (["data.root="], "data.root has no value"),
        (["mixup"], "key=value"),
    ],
)
def test_faults_are_named(words, message):
    with pytest.raises(BadInput, match=message):
        _ = load(*words).aug.instance


def test_refusing_a_setting_loads_nothing_heavy():
    script = (
        "import sys; from xaigate.cli import main; sys.argv[1:] = ['train', 'aug=mixup', 'aug.p=banana']\n"
        "try: main()\n"
        "except SystemExit as stop: print(stop.code, sorted({'torch', 'mlflow', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "2 []\n"


@pytest.mark.parametrize("name", available("pipelines"))
@pytest.mark.parametrize("profile", ["paper", "small"])
def test_every_shipped_study_is_valid(name, profile):
    loaded = study(name, f"profile={profile}", "data.root=somewhere")
    check_study(loaded)
    assert len(stages(loaded, "evaluate")) > 1
    methods = (loaded.settings({"explainer": arm}).explainer for arm in loaded.arms["explainer"])
    estimators = {method.options["estimator"] for method in methods if "estimator" in method.options}
    assert name == "quickstart" or estimators == {"classic"}  # as in the papers


def test_the_chest_study_has_the_papers_settings():
    chest = study("chest-xray", "data.root=somewhere")
    shares = [chest.settings({"aug": arm}).aug.options["p"] for arm in chest.arms["aug"] if arm.startswith("mixup")]
    assert shares == [0.25, 0.5, 0.75, 1.0]
    settings = chest.settings({"explainer": "shap"})
    assert (settings.train.batch, settings.train.epochs, settings.model.architecture) == (48, 65, "densenet121.tv_in1k")
    assert (settings.explainer.instance.max_evals, settings.lime.instance.features) == (4000, 5)


def test_overrides_reach_the_arms_that_they_name():
    changed = study("quickstart", "augs=[none,mixup,cutmix]", "aug.p=0.9", "augs.cutmix.p=0.1", "explainer.samples=77")
    assert [changed.settings({"aug": arm}).aug.options.get("p") for arm in changed.arms["aug"]] == [None, 0.9, 0.1]
    assert changed.settings({"explainer": "shap"}).lime.options["samples"] == 77
    with pytest.raises(BadInput, match="no such option"):
        study("quickstart", "explainer.sample=77")
