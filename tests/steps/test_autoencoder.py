import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from PIL import Image

from tests.shell import REPOSITORY, shell
from xaigate import Autoencoder, Classifier
from xaigate.config.study import load_study
from xaigate.data.store import PreparedSet
from xaigate.steps.dvc_file import pipeline
from xaigate.steps.graph import in_order, needs, stages

DATA = ["data.size=28", "data.resize=32", "data.phantoms.count=90"]
AUTOENCODER = ["autoencoder.side=14", "autoencoder.latent=8", "autoencoder.steps=10", "autoencoder.growing_steps=5"]
MODEL = ["model=test_resnet", "model.weights=random", "train.epochs=1"]
ABELE = ["explainer=abele", "explainer.samples=40", "explainer.exemplars=4"]
# The shipped study, with nothing to learn from.
TINY = [
    *("skin-lesion", "profile=small", "data=phantoms", *DATA, *AUTOENCODER, *MODEL),
    *("explainer.samples=40", "explainer.exemplars=4", "evaluate.images=2"),
]


def runs(step):
    return MlflowClient().search_runs(
        [found.experiment_id for found in MlflowClient().search_experiments()], f"tags.`xaigate.step` = '{step}'"
    )


def names(found):
    return [stage.name for stage in found]


def skin_lesion(**overrides):
    return load_study("skin-lesion", {"data.root": "anywhere"} | overrides)


def test_only_an_explainer_that_needs_an_autoencoder_waits_for_one_of_its_own_fold():
    study = skin_lesion(**{"train.folds": 2, "seeds": [0, 1]})
    order = names(in_order(study))
    assert [name for name in order if name.startswith("autoencoder")] == ["autoencoder/0", "autoencoder/1"]
    for stage in [*stages(study, "explain"), *stages(study, "evaluate")]:
        expected = [f"autoencoder/{stage.cell['fold']}"] if stage.cell["explainer"] == "abele" else []
        assert [name for name in names(needs(study, stage)) if name.startswith("autoencoder")] == expected
        assert all(order.index(name) < order.index(stage.name) for name in expected)


@pytest.mark.parametrize("overrides", [{"explainers": ["lime"]}, {"explainer.autoencoder": "models:/mine/1"}], ids=str)
def test_a_study_trains_no_autoencoder_that_it_does_not_need(overrides):
    study = skin_lesion(**overrides)
    assert not stages(study, "autoencoder")
    assert "autoencoder" not in json.dumps(pipeline(study, ["skin-lesion"]))


def test_under_dvc_a_new_autoencoder_reruns_no_other_explainer():
    entries = pipeline(skin_lesion(), ["skin-lesion"])["stages"]
    waiting = {name for name, entry in entries.items() if any("dvc/autoencoder" in dep for dep in entry["deps"])}
    assert waiting == {"explain_abele", "evaluate_abele", "compare"}
    assert entries["explain"]["matrix"]["explainer"] == ["lime", "lore"]


def test_abele_says_how_to_train_its_autoencoder_and_then_finds_it(cli, project, monkeypatch):
    trained = cli("train", *DATA, *MODEL, "--json").json
    data = PreparedSet(next(project.glob("outputs/prepare/[!.]*")))
    Image.fromarray(data.uncropped[0, ..., 0]).save("case.png")
    explain = ("explain", trained["model"], "case.png", *ABELE, "--json")
    refusal = cli(*explain)
    assert refusal.code == 2
    command = shlex.split(re.search(r"with: xaigate (.*)", refusal.err)[1])
    with monkeypatch.context() as interrupted:
        interrupted.setattr("xaigate.explainers.abele.latent.latent_map", lambda *_: sys.exit(130))
        assert cli(*command, *AUTOENCODER).code == 130
    resumed = cli(*command, *AUTOENCODER, "--json")
    assert "Resuming after round 2" in resumed.err and not list(project.glob("outputs/unfinished/*/*"))
    coded = resumed.json
    assert coded["model"] == "models:/phantoms-autoencoder/1"
    assert cli("autoencoder", *DATA, *AUTOENCODER, "--json").json == coded

    stored = Autoencoder.load(Path(coded["folder"], "autoencoder"))
    lesions = np.stack([data.image(row) for row in data.rows("test") if data.manifest["label"][row] == "lesion"])
    errors = np.sqrt(((stored.decode(stored.encode(lesions)) / 255 - lesions / 255) ** 2).mean(axis=(1, 2, 3)))
    (run,) = runs("autoencoder")
    assert run.data.metrics["rmse/lesion"] == pytest.approx(errors.mean(), abs=1e-4)
    assert {"diversity", "curves/val_rmse", "forest_accuracy/healthy lesion"} <= set(run.data.metrics)
    logged = {file.name for file in project.rglob("mlruns/**/*.png")}
    assert {"reconstructions_007.png", "samples_014.png", "latent_3d.png"} <= logged
    served = mlflow.pyfunc.load_model(coded["model"]).predict([Path("case.png").read_bytes()])
    np.testing.assert_allclose(served, stored.encode(data.image(0)[None]), atol=1e-4)

    in_project = cli(*explain).json
    assert Path(in_project["images"][0]["sheet"]).is_file() and in_project["images"][0]["explanation"]["rule"]
    shutil.rmtree("outputs/autoencoder")
    # The same weights in another place are the same explanation.
    assert cli(*explain).json == cli(*explain, f"explainer.autoencoder={coded['model']}").json == in_project

    for words in (("explain", coded["model"], "case.png"), ("promote", coded["model"])):
        mistaken = cli(*words)
        assert mistaken.code == 2 and "is an autoencoder, not a classifier" in mistaken.err
    assert "holds no autoencoder" in cli(*explain, f"explainer.autoencoder={trained['model']}").err
    other_fold = cli("train", *DATA, *MODEL, "train.folds=3", "--json").json["model"]
    assert f"xaigate autoencoder {other_fold}" in cli("evaluate", other_fold, *ABELE).err


@pytest.mark.slow
def test_the_skin_lesion_study_reports_on_all_its_parts_and_can_withhold_every_pixel(cli, project):
    result = cli("run", *TINY, "tracking.images=false", "--json")
    assert result.code == 0, result.err
    assert {file.name for file in project.rglob("mlruns/**/*") if file.suffix in (".png", ".webp", ".jpg")} == {
        *("curves.png", "confusion.png", "latent_2d.png", "latent_3d.png")
    }
    report = Path(result.json["report"])
    assert "data:image/jpeg" not in report.read_text()
    for section in ("unknown", "faithfulness", "rules", "autoencoder", "latent"):
        assert f'<section id="{section}">' in report.read_text()

    assert not [sentence for sentence in result.json["answer"] if re.search("ABELE.*(overlap|lesion)", sentence)]

    data = PreparedSet(next(project.glob("outputs/prepare/[!.]*")))
    model = Classifier.load(next(project.glob("outputs/train/*/bundle")))
    stored = Autoencoder.load(next(project.glob("outputs/autoencoder/*/autoencoder")))
    images = np.stack([data.image(row) for row in data.rows("test")])
    kept = model.classify(stored.decode(stored.encode(images))) == model.classify(images)
    assert pd.read_csv(report.parent / "tables/classes_kept.csv")["mean"].iloc[-1] == pytest.approx(kept.mean(), 1e-5)
    coverage = next(row["mean"] for row in result.json["summary"] if row["metric"] == "coverage")
    assert coverage == pytest.approx(np.mean(np.array(model.signature.answers(model.predict(images))) != "unknown"))

    shown = Path(cli("compare", "--json", "tracking.images=true").json["report"]).read_text()
    assert shown.count("exemplars and counter-exemplars") == 2 and 'alt="reconstructions_014"' in shown


@pytest.mark.slow
def test_dvc_reruns_only_what_a_changed_autoencoder_touches(tmp_path):
    (tmp_path / ".dvc").mkdir()
    shutil.copy(REPOSITORY / ".dvc/config", tmp_path / ".dvc")
    shell("git init -q", tmp_path)
    for steps in (10, 12):
        shell(f"xaigate dvc {shlex.join(TINY)} explainers=[abele,lime] autoencoder.steps={steps}", tmp_path)
        ran = {name.partition("@")[0] for name in re.findall(r"Running stage '(.*)'", shell("dvc repro", tmp_path))}
    assert ran == {"plan", "autoencoder", "explain_abele", "evaluate_abele", "compare"}
    assert 'id="latent"' in (tmp_path / "outputs/dvc/compare/report.html").read_text()
