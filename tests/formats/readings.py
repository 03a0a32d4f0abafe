"""Every value in a stored example, as plain data. The code that wrote an example recorded these beside it."""

import hashlib
import json
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
import pytest

from xaigate import Classifier
from xaigate.data.store import PreparedSet, content_digest
from xaigate.models.bundle import Bundle
from xaigate.steps.explain import INDEX, explained_rows, stored_explanation
from xaigate.steps.folders import files_digest, fingerprint_of, to_json


def plain(value):
    return json.loads(to_json(value))


def assert_holds(now, then):
    """Today's code may know of more fields, which the old files must leave unset."""
    if isinstance(then, dict):
        assert not any(now[key] for key in now.keys() - then.keys())
        for key in then:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)


def array(values):
    if not isinstance(values, np.ndarray):
        return values
    return f"{values.dtype} {values.shape} {hashlib.sha256(values.tobytes()).hexdigest()[:16]}"


def prepared_set(folder):
    data = PreparedSet(folder)
    rows = range(len(data))
    return {
        "name": data.name,
        "digests": [data.digest, content_digest(folder)],
        "classes": data.classes,
        "preprocessing": asdict(data.preprocessing),
        "manifest": data.manifest.to_dict("list"),
        "images": array(np.stack([data.image(row) for row in rows])),
        "lesions": [array(data.lesion(row)) for row in rows],
        "organs": [array(data.organ(row)) for row in rows],
        "second_of_three_folds": data.with_fold(1, 3).rows("test").tolist(),
    }


def bundle(folder, data):
    opened, model = Bundle.open(folder), Classifier.load(folder, device="cpu", precision="fp32")
    weights = opened.network().state_dict() if opened.has_weights else {}
    return {
        "digest": files_digest(opened.files),
        "signature": asdict(opened.signature),
        "model": opened.model and asdict(opened.model),
        "data": opened.data and asdict(opened.data),
        "weights": array(np.concatenate([[], *(weights[name].numpy().ravel() for name in sorted(weights))])),
        "probabilities": model.predict(np.stack([data.image(row) for row in range(4)])).tolist(),
    }


def maps(folder, data):
    found = [stored_explanation(folder, data, row) for row in explained_rows(folder, data)]
    return {
        "fingerprint": fingerprint_of(folder),
        "index": pd.read_parquet(folder / INDEX).to_dict("list"),
        "maps": [{part.name: array(getattr(each, part.name)) for part in fields(each)} for each in found],
    }


def later_formats(folder, data):
    """Imported late, because 0.1.0 has to import this module too."""
    from xaigate import Autoencoder
    from xaigate.viewer.readers.store import Store

    autoencoder, study = Autoencoder.load(folder / "autoencoder", device="cpu"), Store(folder / "readers.db")
    points = autoencoder.encode(data.image(0)[None])
    return {
        "prepared": prepared_set(data.folder) | {"uncropped": array(np.asarray(data.uncropped))},
        "bundle": bundle(folder / "bundle", data),
        "autoencoder": {
            "digest": autoencoder.digest,
            "preprocessing": asdict(autoencoder.preprocessing),
            "points": points.tolist(),
            "validity": autoencoder.validity(points).tolist(),
            "decoded_mean": autoencoder.decode(points).mean() / 255,
        },
        "readers": [study.questionnaire.model_dump(), *(table.to_dict("list") for table in study.tables())],
    }
