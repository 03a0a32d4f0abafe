"""Refined LIME and the manual's own metric, through a whole study on phantoms."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from xaigate import Classifier, Explanation
from xaigate.config.settings import load_settings
from xaigate.config.study import load_study
from xaigate.models.network import build_network
from xaigate.steps.explain import explain, explain_inputs, explained_rows, map_path, unrefined
from xaigate.steps.subject import Subject

MANUAL = (Path(__file__).parents[2] / "docs/scores.md").read_text(encoding="utf-8")
STUDY = """
explainers: [refined_lime, lime]
explainer.samples: 60
evaluate: {images: 8, metrics: [default, coverage, border.border_mass]}
sanity.images: 0
"""


def test_a_study_reports_refinement_curves_and_the_users_metric(cli, project, bundle, small_words):
    (project / "border.py").write_text(re.search(r"```python\n(# border.py.*?)```", MANUAL, re.DOTALL)[1])
    (project / "study.yaml").write_text(STUDY)
    outcome = cli("run", "study.yaml", *small_words, "--json")
    assert outcome.code == 0, outcome.err
    report = Path(outcome.json["report"])
    summary = pd.read_csv(report.parent / "tables/summary.csv").set_index(["explainer", "metric"])
    plain, refined = summary.loc["lime", "mean"], summary.loc["refined_lime", "mean"]
    assert refined["organ_mass"] > max(0.8, plain["organ_mass"]) and refined["border_mass"] < plain["border_mass"]
    assert 0 < refined["removed_weight"] < 1 and "removed_weight" not in plain
    [gain] = pd.read_csv(report.parent / "tables/refinement.csv")["mean"]
    assert gain == pytest.approx(refined["lesion_coverage_top3"] - plain["lesion_coverage_top3"], abs=1e-5)
    curve = pd.read_csv(report.parent / "tables/deletion_and_insertion.csv").query("explainer == 'lime'")
    curve = curve[curve["curve"] == "deletion"]
    assert np.trapezoid(curve["probability"], curve["share"]) == pytest.approx(plain["deletion_auc"], abs=1e-5)
    page = report.read_text(encoding="utf-8")
    sections = set(re.findall(r'<section id="([^"]+)"', page))
    assert {
        "localisation",
        "mean-maps",
        "faithfulness",
        "refinement",
        "further",
    } <= sections and "Border mass ↓" in page
    answer = " ".join(json.loads((report.parent / "findings.json").read_text())["answer"])
    assert "refined LIME changes the share" in answer and "refined LIME points" not in answer


def test_refining_asks_the_model_nothing_and_uses_the_given_masks(bundle, phantoms, tmp_path, monkeypatch):
    words = {"explainer.samples": 40, "evaluate.images": 3, "evaluate.annotated": True, "workspace": tmp_path}
    by_lime, settings = load_settings(words), load_settings(words | {"explainer": "refined_lime"})
    subject = Subject(bundle, by_lime)
    plain = explain(by_lime, subject, phantoms)
    monkeypatch.delattr(Classifier, "score")
    monkeypatch.delattr("xaigate.explainers.refined.organ_mask")
    refined = explain(settings, subject, phantoms)
    assert explain(unrefined(settings), subject, phantoms) == plain != refined
    for row in explained_rows(refined, phantoms):
        paths = (map_path(folder, phantoms.manifest["id"][row]) for folder in (plain, refined))
        before, after = (Explanation.load(path, phantoms.image(row)) for path in paths)
        inside = [phantoms.organ(row)[before.segments == k].mean() >= 0.8 for k in range(len(before.weights))]
        np.testing.assert_array_equal(after.weights, before.weights * inside)
        assert phantoms.lesion(row) is not None


def test_the_brain_study_puts_a_dense_head_on_a_frozen_resnetv2_and_refines_its_own_lime(tmp_path):
    study = load_study("brain-mri", {"data.root": str(tmp_path), "model": "resnetv2_50", "explainer.samples": 99})
    network = build_network(replace(study.settings().model, weights="random"), classes=2, size=64).eval()
    assert network(torch.zeros(1, 3, 64, 64)).shape == (1, 2)
    assert sum(weights.numel() for weights in network.parameters() if weights.requires_grad) == 2049 * 256 + 257 * 2
    plain = [explain_inputs(unrefined(study.settings({"explainer": name}))) for name in study.arms["explainer"]]
    assert plain == [explain_inputs(study.settings({"explainer": "lime"}))] * 5
