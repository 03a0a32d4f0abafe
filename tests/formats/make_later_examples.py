"""Writes the formats that came after 0.1.0, and what this xaigate reads in them. They are zipped, being mostly zeros.

python -m tests.formats.make_later_examples tests/formats/examples/NAME.zip
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.autoencoders import cell_by_cell
from tests.formats import readings
from tests.formats.make_examples import PICTURES, xaigate
from tests.viewer.test_analysis import blank_study, take_part
from xaigate.data.store import PreparedSet

CROPPED = "data.size=28 data.resize=32 data.phantoms.count=60 train.unknown_share=0.1"
TINY = "model=speck model.weights=random train.epochs=2 device=cpu"


def make(example):
    shutil.copytree(xaigate("train", *CROPPED.split(), *TINY.split())["bundle"], example / "bundle")
    prepared = next(Path().glob("outputs/prepare/[!.]*"))
    data = PreparedSet(shutil.copytree(prepared, example / "prepared", ignore=shutil.ignore_patterns(*PICTURES)))
    cell_by_cell(example / "autoencoder", size=28)
    study = blank_study(example / "readers.db")
    take_part(study, 0)
    take_part(study, 1, steps=3)
    return readings.later_formats(example, data)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as project, contextlib.chdir(project):
        values = make(example := Path("example"))
        (example / "values.json").write_text(json.dumps(readings.plain(values)))
        shutil.make_archive(str(archive.with_suffix("")), "zip", example)
