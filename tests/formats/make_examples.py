"""Writes a small project with whichever xaigate is imported, and what that xaigate reads in it.

    git archive COMMIT src conf pipelines | tar -x -C RELEASE
    PYTHONPATH=RELEASE/src python -m tests.formats.make_examples tests/formats/examples/COMMIT

Committed examples are never made again: a new format gets a new folder.
"""

import contextlib
import io
import json
import os
import shutil
import socket
import sqlite3
import sys
import tempfile
from pathlib import Path

from tests.formats import readings, speck  # noqa: F401
from xaigate.cli import main
from xaigate.data.store import PreparedSet
from xaigate.steps.folders import fingerprint_of

HOME = "/home/example/project"
STUDY = """\
data.size: 32
data.phantoms.count: 60
models:
  tiny: {use: speck, weights: random}
train.epochs: 2
augs: [none]
explainers:
  lime: {samples: 30}
evaluate.images: 2
sanity.images: 0
tracking.images: false
device: cpu
precision: fp32
"""
WAIVED = "gate.waive=[sanity,faithfulness,localisation,organ_hidden,lesion_hidden]"
PICTURES = ("report.html", "mean_maps.png", "overlays")  # most of the bytes, and nothing parses them


def xaigate(*words):
    sys.argv = ["xaigate", *map(str, words), "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main()
    return json.loads(out.getvalue())


def make_project():
    """A study and an imported graph; both are promoted, the second is rolled back, and the monitor checks the first."""
    Path("tiny.yaml").write_text(STUDY)
    xaigate("run", "tiny.yaml")
    prepared, trained, explained, evaluated = (
        next(Path("outputs", step).glob("[!.]*")) for step in ("prepare", "train", "explain", "evaluate")
    )
    data = PreparedSet(prepared)
    imported = Path(xaigate("import", trained / "bundle/model.onnx", "name=tiny")["bundle"])
    for version in (1, 2):
        xaigate("promote", f"models:/tiny/{version}", f"data.prepared={prepared}", WAIVED, "--override", "an example")
    xaigate("rollback", "tiny", "--reason", "another example")
    xaigate("monitor", "--once", "device=cpu")
    return {
        "prepared": readings.prepared_set(prepared),
        "trained": readings.bundle(trained / "bundle", data),
        "imported": readings.bundle(imported, data),
        "maps": readings.maps(explained, data),
        "scores": {"fingerprint": fingerprint_of(evaluated)},
        "findings": xaigate("compare")["summary"],
        "history": xaigate("history", "tiny"),
    }


def keep(example):
    shutil.copytree("outputs", example / "outputs", ignore=shutil.ignore_patterns(".*", *PICTURES))
    for unneeded in ("compare", "sources", "verdict", "models", "unfinished"):
        shutil.rmtree(example / "outputs" / unneeded, ignore_errors=True)
    for model in Path("mlruns").glob("*/*/artifacts/model"):
        shutil.copytree(model, example / model)
    shutil.copy("tiny.yaml", example)
    dump = "\n".join(sqlite3.connect("mlflow.db").iterdump())
    (example / "mlflow.sql").write_text(dump.replace(str(Path.cwd()), HOME) + "\n")


if __name__ == "__main__":
    example = Path(sys.argv[1]).resolve()
    os.environ["LOGNAME"], socket.gethostname = "example", lambda: "example"
    with tempfile.TemporaryDirectory() as project, contextlib.chdir(project):
        values = make_project()
        keep(example)
    (example / "values.json").write_text(json.dumps(readings.plain(values)) + "\n")
