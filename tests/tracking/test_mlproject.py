import shutil

import pytest
from mlflow import MlflowClient

from tests.shell import REPOSITORY, shell

TINY = "-P model=test_resnet -P model.weights=random -P size=32 -P epochs=1 -P data.phantoms.count=90"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in ("MLproject", "python_env.yaml"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def test_mlflow_run_fills_the_run_that_it_opened(project):
    shell(f"mlflow run . -e train -P aug=mixup -P p=0.50 {TINY}", project)
    shell("mlflow run . -e evaluate -P model=models:/phantoms/1 -P evaluate.images=2 -P sanity.images=0", project)
    client = MlflowClient(f"sqlite:///{project}/mlflow.db")
    child, parent = client.search_runs([client.get_experiment_by_name("xaigate").experiment_id])
    assert (parent.info.status, child.info.status) == ("FINISHED", "FINISHED")
    assert (parent.data.params["p"], parent.data.params["settings.aug.p"]) == ("0.50", "0.5")
    assert "test_balanced_accuracy" in parent.data.metrics
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert "overlap" in child.data.metrics


@pytest.mark.parametrize(
    ("typed", "message"), [("-P aug=mixup -P p=banana", "'banana' for aug.p"), ("-P aug=mixpu", "'mixup'?")]
)
def test_a_bad_parameter_is_named(project, typed, message):
    assert message in shell(f"mlflow run . -e train --experiment-name faults {typed}", project, succeeds=False)
