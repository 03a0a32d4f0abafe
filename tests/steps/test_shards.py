from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from xaigate.config.settings import load_settings
from xaigate.explainers.lime import Lime
from xaigate.steps import evaluate, explain, shards
from xaigate.steps.subject import Subject

WORDS = {"explainer.samples": 20, "explainer.segmenter": "grid", "evaluate.images": 19, "sanity.images": 0}


def count_calls(monkeypatch, owner, name, dying_at=None):
    original, calls = getattr(owner, name), []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == dying_at:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_a_killed_step_keeps_its_shards_and_ends_as_an_unsharded_one(bundle, phantoms, tmp_path, monkeypatch):
    def run(settings):
        subject = Subject(bundle, settings)
        maps = explain.explain(settings, subject, phantoms)
        return maps, evaluate.evaluate(settings, subject, phantoms, maps)

    settings = load_settings(WORDS | {"workspace": tmp_path / "killed", "evaluate.metrics": ["fidelity", "overlap"]})
    for owner, name in ((explain, "overlay"), (evaluate, "_evidence")):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            count_calls(patch, owner, name, dying_at=12)
            explained = count_calls(patch, Lime, "attribute")
            run(settings)
    scored = count_calls(monkeypatch, evaluate, "_evidence")
    maps, scores = run(settings)
    assert len(explained) == len(scored) == 19 - 8
    assert not [path for path in (settings.workspace / "unfinished").iterdir() if path.is_dir()]

    monkeypatch.setattr(shards, "FEWEST_IMAGES", 19)
    whole_maps, whole_scores = run(replace(settings, workspace=tmp_path / "whole"))
    for found, expected in ((maps / explain.INDEX, whole_maps), (scores / evaluate.SCORES, whole_scores)):
        pd.testing.assert_frame_equal(pd.read_parquet(found), pd.read_parquet(expected / found.name), check_exact=True)
    assert len(list((maps / explain.MAPS).iterdir())) == len(list((maps / explain.OVERLAYS).iterdir())) == 19


@pytest.mark.parametrize("images", [1, 8, 9, 2_049, 1_000_000])
def test_shards_cover_the_images_in_order_and_stay_small(images):
    parts = shards.in_parts(np.arange(images))
    assert np.array_equal(np.concatenate(parts), np.arange(images)) and max(map(len, parts)) <= 250
