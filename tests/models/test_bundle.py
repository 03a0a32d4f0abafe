import json
import shutil

import numpy as np
import pytest

from xaigate import BadInput, Classifier


def test_the_onnx_file_alone_describes_itself(bundle, classifier, phantoms):
    alone = Classifier.load(bundle / "model.onnx")
    assert alone.signature == classifier.signature
    assert np.allclose(alone.predict(phantoms.image(0)[None]), classifier.predict(phantoms.image(0)[None]), atol=1e-5)


def test_a_bundle_holds_no_local_path(bundle):
    assert all(b"site-packages" not in file.read_bytes() for file in bundle.iterdir())


def test_a_newer_format_is_refused(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "bundle")
    description = json.loads((copy / "bundle.json").read_text())
    (copy / "bundle.json").write_text(json.dumps(description | {"format_version": 99}))
    with pytest.raises(BadInput, match="format 99"):
        Classifier.load(copy)
