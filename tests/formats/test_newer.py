"""What a later xaigate stored is refused by its format's number, before anything else in it is read."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
import onnx
import pytest

from xaigate import BadInput, Classifier
from xaigate.steps.folders import read_json, run_step

REFUSAL = r"format (version )?99\b.* reads up to \d"
SMALL = "model=speck model.weights=random train.epochs=1"


def make_newer(pattern, *kept):
    """All that a later format is sure to share with ours is its number."""
    for file in (files := list(Path().glob(pattern))):
        file.write_text(json.dumps({key: read_json(file)[key] for key in kept} | {"format_version": 99}))
    return files[0].parent


def assert_refused(outcome, code=2):
    assert (outcome.code, bool(re.search(REFUSAL, outcome.err))) == (code, True), outcome.err


@pytest.mark.parametrize(
    "command",
    [
        "explain {bundle} outputs",
        "evaluate {bundle}",
        "evaluate models:/tiny/1",
        "promote {bundle} name=tiny",
        "promote models:/tiny/1",
        "compare",
    ],
)
def test_a_bundle(released, cli, command):
    make_newer("mlruns/**/bundle.json")
    assert_refused(cli(*command.format(bundle=make_newer("outputs/**/bundle.json")).split()))


def test_a_bundle_in_python_and_in_serving(released):
    with pytest.raises(BadInput, match=REFUSAL):
        Classifier.load(make_newer("outputs/**/bundle.json"))
    with pytest.raises(BadInput, match=REFUSAL):
        mlflow.pyfunc.load_model(str(make_newer("mlruns/**/bundle.json").parents[1]))


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("prepare data.prepared={prepared}", 2),
        (f"train data.prepared={{prepared}} {SMALL}", 2),
        ("evaluate models:/tiny/1", 2),
        ("promote models:/tiny/1", 2),
        ("compare", 2),
        ("monitor --once --again", 3),
    ],
)
def test_a_prepared_set(released, cli, command, code):
    prepared = make_newer("outputs/**/dataset.json", "digest")
    assert_refused(cli(*command.format(prepared=prepared).split()), code)


@pytest.mark.parametrize("file", ["train/*/step.json", "explain/*/step.json", "evaluate/*/step.json", "studies/*"])
def test_a_step_folder_or_a_studys_note_in_a_comparison(released, cli, file):
    make_newer(f"outputs/{file}")
    assert_refused(cli("compare"))


def test_a_step_folder_that_a_rerun_finds(project):
    run_step(project, "step", "inputs", lambda folder: None)
    make_newer("step/*/step.json")
    with pytest.raises(BadInput, match=REFUSAL):
        run_step(project, "step", "inputs", lambda folder: None)


def test_a_step_folder_from_dvc(released, cli):
    assert cli("dvc", "tiny.yaml").code == cli("stage", "plan", "tiny.yaml").code == 0
    for stage, folder in read_json(Path("outputs/studies/tiny.json"))["folders"].items():
        shutil.copytree(folder, f"outputs/dvc/{stage}")
    make_newer("outputs/dvc/explain/*/step.json")
    assert_refused(cli("stage", "evaluate/tiny-none-0-0-lime"))
    assert_refused(cli("stage", "compare"))


@pytest.mark.parametrize(
    ("kind", "command", "code"),
    [
        ("entry.000003", "history tiny", 2),
        ("entry.000003", "rollback tiny", 2),
        ("entry.000003", "promote models:/tiny/1 gate.waive=[sanity,faithfulness,localisation] --override why", 2),
        ("entry.000003", "monitor --once", 3),
        ("finding.%", "history tiny", 2),
        ("finding.%", "rollback tiny", 2),
        ("finding.%", "monitor --once", 3),
    ],
)
def test_a_record_of_the_ledger(released, cli, kind, command, code):
    with closing(sqlite3.connect("mlflow.db")) as store, store:
        newer = """iif(key = 'part.00000000', '{"format_version": 99}', '')"""
        store.execute(
            f"UPDATE registered_model_tags SET value = {newer} WHERE name LIKE '%{kind}' AND key LIKE 'part%'"
        )
    assert_refused(cli(*command.split()), code)
    assert int(mlflow.MlflowClient().get_registered_model("tiny").aliases["champion"]) == 1


def test_a_bare_graph_that_describes_more_than_we_know(released, cli):
    graph = onnx.load(next(Path().glob("outputs/train/*/bundle/model.onnx")))
    (description,) = graph.metadata_props
    description.value = json.dumps(json.loads(description.value) | {"later": 1})
    onnx.save(graph, "later.onnx")
    refused = cli("evaluate", "later.onnx", "data=phantoms")
    assert (refused.code, "Upgrade xaigate" in refused.err) == (2, True), refused.err
