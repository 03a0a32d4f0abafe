import subprocess
from pathlib import Path

import pytest
from mlflow import MlflowClient

from tests.browser import page  # noqa: F401
from tests.ports import free_port
from tests.shell import TINY_STUDY, users_environment

BROKEN = """
from dataclasses import dataclass, replace
from pathlib import Path

@dataclass(frozen=True)
class Flaky:
    def __call__(self, batch, rng):
        return replace(batch, images=batch.images * float("nan")) if Path("broken").exists() else batch
"""


@pytest.fixture
def study(project):
    (project / "tiny.yaml").write_text(TINY_STUDY)
    return "tiny.yaml"


def runs(step):
    client = MlflowClient()
    return client.search_runs([client.get_experiment_by_name("tiny").experiment_id], f"tags.`xaigate.step` = '{step}'")


def test_a_failed_cell_loses_no_other_and_a_rerun_does_only_that(cli, study, project, monkeypatch):
    (project / "conf/aug").mkdir(parents=True)
    (project / "conf/aug/flaky.yaml").write_text("method: flaky_augmentation.Flaky\n")
    (project / "flaky_augmentation.py").write_text(BROKEN)
    monkeypatch.syspath_prepend(project)
    (project / "broken").touch()
    words = ("run", study, "augs=[flaky,none]", "tracking.images=false", "--json")

    first = cli(*words)
    assert first.code == 1
    assert "NaN" in first.json["failures"]["train/tiny-flaky-0-0"]
    assert "NaN" in Path(first.json["report"]).read_text()
    assert len(runs("train")) == len(runs("evaluate")) == 1

    (project / "broken").unlink()
    second = cli(*words)
    assert (second.code, second.err.count("Epoch 1/1"), second.json["failures"]) == (0, 1, {})
    assert len(runs("train")) == len(runs("evaluate")) == 2
    assert second.json["best"] == f"models:/tiny/{MlflowClient().get_registered_model('tiny').aliases['candidate']}"
    assert cli("compare", "--json").json == second.json

    logged = {file.name for file in project.rglob("mlruns/**/*") if file.suffix in (".png", ".webp", ".jpg")}
    assert logged == {"curves.png", "confusion.png"}
    assert not any("data:image/jpeg" in file.read_text() for file in project.rglob("mlruns/**/*.html"))


def test_the_candidate_is_chosen_on_validation_data_across_folds(cli, study):
    result = cli("run", study, "aug=none", "train.folds=3", "tracking.images=false", "--json")
    assert result.code == 0, result.err
    best = MlflowClient().get_model_version_by_alias("tiny", "candidate").run_id
    scores = {run.info.run_id: run.data.metrics["val_balanced_accuracy"] for run in runs("train")}
    assert len(scores) == 3 and scores[best] == max(scores.values())
    accuracy = next(row for row in result.json["summary"] if row["metric"] == "accuracy")
    assert accuracy["n"] == 90  # every image is tested exactly once


def test_the_ui_compares_runs_and_shows_the_report(cli, study, project, page):  # noqa: F811
    assert cli("run", study).code == 0
    command = ["xaigate", "ui", "--no-browser", "--port", str(free_port())]
    with subprocess.Popen(command, cwd=project, env=users_environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            page.set_default_timeout(120_000)
            page.set_viewport_size({"width": 2200, "height": 1200})
            page.goto(url)
            for text in ("lime mixup tiny", "lime none tiny", "settings.aug", "lesion_lift"):
                page.get_by_text(text).first.wait_for()

            page.goto(f"{url}&compareRunsMode=CHART")
            page.wait_for_function(
                "[...document.images].filter(i => i.src.startsWith('blob:') && i.naturalWidth).length >= 4"
            )

            report = runs("compare")[0].info
            page.goto(
                f"{url.partition('#')[0]}#/experiments/{report.experiment_id}/runs/{report.run_id}/artifacts/report.html"
            )
            page.frame_locator("iframe").get_by_text("No clear difference").first.wait_for()
        finally:
            server.terminate()
