import pytest

from xaigate.cluster import trial
from xaigate.config.study import load_study
from xaigate.scoring.classifier import Classifier
from xaigate.steps.graph import in_order
from xaigate.steps.study import Progress

STUDY = """
data.size: 32
data.phantoms.count: 90
models: {tiny: {use: test_resnet, weights: random}}
train: {epochs: 2, batch: 8}
explainers:
  refined_lime: {samples: 120, segmenter: grid}
  lime: {samples: 120, segmenter: grid}
evaluate.images: 9
sanity: {images: 2, samples: 20, curve: false}
device: cpu
"""


def test_the_plan_counts_what_a_run_then_does_and_keeps_nothing(cli, project, monkeypatch):
    monkeypatch.setattr(trial, "SECONDS_OF_SCORING", 0.01)
    monkeypatch.setattr(trial, "SECONDS_OF_EXPLAINING", 0)  # so that it must extrapolate
    (project / "study.yaml").write_text(STUDY)
    plan = cli("run", "study.yaml", "--plan", "--json").json
    assert [row["state"] for row in plan["stages"]] == ["done"] + ["to do"] * 5 and len(plan["cells"]) == 2
    assert {path.name for path in (project / "outputs").iterdir()} == {"prepare", "sources"}
    assert not (project / "mlflow.db").exists()

    scored, score = [], Classifier.score
    monkeypatch.setattr(Classifier, "score", lambda *job, **how: scored.append(len(job[-1])) or score(*job, **how))
    progress = Progress(study := load_study("study.yaml", {}), None)
    for stage in in_order(study)[:-1]:
        progress.run(stage)
    assert plan["total"]["model_calls"] == sum(scored)
    made = [file for file in project.glob("outputs/*/**/*") if not {"prepare", "sources"} & set(file.parts)]
    assert plan["total"]["bytes"] == pytest.approx(sum(file.stat().st_size for file in made if file.is_file()), rel=0.2)

    finished = cli("run", "study.yaml", "--plan")
    assert "Stages done: 6 of 6" in finished.out and "Trying" not in finished.err
