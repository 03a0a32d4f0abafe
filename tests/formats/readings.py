"""Every value in a stored example, as plain data. The code that wrote an example recorded these beside it."""

import hashlib
import json
from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from xaigate import Classifier
from xaigate.data.store import PreparedSet, content_digest
from xaigate.models.bundle import Bundle
from xaigate.steps.explain import INDEX, explained_rows, stored_explanation
from xaigate.steps.folders import files_digest, fingerprint_of, to_json


def plain(value):
    return json.loads(to_json(value))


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
