"""Each bad model or set must be refused, and for its own reason."""

import copy
import math
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from tests.release.gate.planted import CORNER, EXPLAINING, PROBES
from xaigate.data.store import MASKS, PIXELS, PreparedSet
from xaigate.errors import BadInput
from xaigate.models.bundle import GRAPH, Bundle
from xaigate.models.network import build_network
from xaigate.release.gate.shortcuts import equal_area_elsewhere

CHEAP = EXPLAINING + PROBES


def having(verdict, status):
    return {check.name for check in verdict.checks if check.status == status}


@pytest.fixture(scope="module")
def untrained(bundle, tmp_path_factory):
    trained = Bundle.open(bundle)
    torch.manual_seed(0)
    network = build_network(replace(trained.model, weights="random"), 2, 64)
    for _ in range(30):  # without statistics of its own, BatchNorm leaves a constant
        network(torch.rand(4, 3, 64, 64) * 255)
    fresh = replace(trained, folder=tmp_path_factory.mktemp("untrained") / "bundle")
    fresh.write(network)
    return fresh.folder


def test_a_model_that_looks_at_the_lesion_passes(verdict_on, planted):
    verdict = verdict_on(planted(), waive=["sanity"])
    assert verdict.passed, verdict
    assert verdict["localisation"].low > 3 and verdict["lesion_hidden"].low > 0.5
    assert having(verdict, "waived") == {"sanity"}


def test_a_model_that_reads_the_marker_fails_though_it_is_always_right(verdict_on, planted, other_phantoms):
    marked = other_phantoms({"marker": "lesion"})
    verdict = verdict_on(planted(marked, window=CORNER), marked, waive=["sanity"])
    assert having(verdict, "fail") == {"organ_hidden", "lesion_hidden", "localisation"}
    assert verdict["accuracy"].value == verdict["organ_hidden"].value == 1
    assert verdict["lesion_hidden"].value == pytest.approx(0, abs=0.01)
    # The marker in the data is not what is punished.
    assert verdict_on(planted(marked), marked, waive=["sanity"]).passed


def test_an_untrained_model_fails_on_accuracy(verdict_on, untrained):
    verdict = verdict_on(untrained, waive=CHEAP)
    assert verdict.failed and not verdict["accuracy"].holds
    assert all(name.startswith(("accuracy", "sensitivity/")) for name in having(verdict, "fail"))


@pytest.mark.parametrize(("gain", "reason"), [(0.0, "same probabilities"), (math.nan, "NaN")])
def test_a_constant_or_nan_model_fails_and_no_explanation_check_passes(verdict_on, planted, gain, reason):
    verdict = verdict_on(planted(gain=gain))
    assert verdict["outputs"].status == "fail" and reason in verdict["outputs"].detail
    assert having(verdict, "inconclusive") >= set(CHEAP)


@pytest.mark.parametrize("graph", ["another model's", "not a graph", "empty"])
def test_swapped_onnx_bytes_fail_on_parity(verdict_on, bundle, untrained, tmp_path, graph):
    # The graph of a good model in a bad one's bundle would pass everything that runs on the graph.
    swapped = shutil.copytree(untrained, tmp_path / "swapped")
    contents = {"another model's": (bundle / GRAPH).read_bytes(), "not a graph": b"not a graph", "empty": b""}
    (swapped / GRAPH).write_bytes(contents[graph])
    verdict = verdict_on(swapped)
    assert having(verdict, "fail") == {"onnx_parity"}
    assert having(verdict, "pass") == {"data_integrity", "leakage", "held_out"}


@pytest.mark.parametrize("part", [PIXELS, MASKS["lesion"], "label", "split"])
def test_a_set_changed_after_validation_fails_on_integrity(verdict_on, planted, phantoms, tmp_path, part):
    changed = PreparedSet(shutil.copytree(phantoms.folder, tmp_path / "set"))
    if part.endswith(".npy"):
        array = np.load(changed.folder / part)
        array.flat[-1] ^= 1
        np.save(changed.folder / part, array)
    else:
        manifest = pd.read_parquet(changed.manifest_path)
        manifest.loc[0, part] = next(value for value in manifest[part] if value != manifest[part][0])
        manifest.to_parquet(changed.manifest_path, index=False)
    verdict = verdict_on(planted(), PreparedSet(changed.folder))
    assert having(verdict, "fail") == {"data_integrity"} and not having(verdict, "pass")


def test_a_set_split_anew_fails_as_the_model_has_seen_it(verdict_on, planted, phantoms, other_phantoms):
    resplit = other_phantoms(val_share=0.5)
    learnt = set(phantoms.manifest["id"][phantoms.rows("train")])
    seen = len(learnt & set(resplit.manifest["id"][resplit.rows("val")]))
    verdict = verdict_on(planted(), resplit, waive=CHEAP)
    assert having(verdict, "fail") == {"held_out"} and verdict["held_out"].value == seen > 0


def test_a_patient_on_both_sides_fails_on_leakage(verdict_on, planted, phantoms):
    leaky = copy.copy(phantoms)
    leaky.manifest = phantoms.manifest.copy()
    leaky.manifest.loc[phantoms.rows("test")[0], "group"] = phantoms.manifest["group"][phantoms.rows("train")[0]]
    assert having(verdict_on(planted(), leaky, waive=CHEAP), "fail") == {"leakage"}


def test_an_imported_model_needs_its_training_data_vouched_for(verdict_on, planted):
    imported = planted(imported=True)
    assert having(verdict_on(imported, waive=CHEAP), "inconclusive") == {"held_out"}
    assert verdict_on(imported, waive=[*CHEAP, "held_out"]).passed


def test_checks_without_their_masks_refuse_until_waived_by_name(verdict_on, planted, phantoms):
    bare = copy.copy(phantoms)
    bare.manifest = phantoms.manifest.assign(has_lesion=False, has_organ=False)
    verdict = verdict_on(planted(), bare, waive=["sanity", "faithfulness"])
    assert having(verdict, "inconclusive") == {"localisation", *PROBES} and not verdict.passed
    assert "name organ_hidden in gate.waive" in verdict["organ_hidden"].detail


def test_an_explainer_that_ignores_the_model_fails_the_sanity_check(verdict_on, planted):
    verdict = verdict_on(planted(), explainer="edges", waive=["faithfulness", "localisation", *PROBES])
    assert having(verdict, "fail") == {"sanity"} and verdict["sanity"].value == pytest.approx(1)


def test_random_maps_are_neither_faithful_nor_on_the_lesion(verdict_on, planted, phantoms):
    verdict = verdict_on(planted(), explainer="random", waive=["sanity", *PROBES])
    assert not verdict["faithfulness"].holds and not verdict["localisation"].holds
    assert verdict["faithfulness"].images == len(phantoms.rows("val"))


def test_an_explainer_that_gives_up_is_missing_evidence(verdict_on, planted):
    verdict = verdict_on(planted(), explainer="grad_cam", waive=PROBES)
    assert having(verdict, "inconclusive") == set(EXPLAINING) and "weights" in verdict["sanity"].detail


def test_a_class_can_have_its_own_floor(verdict_on, planted):
    verdict = verdict_on(planted(), class_floors={"lesion": 0.99}, waive=CHEAP)
    assert having(verdict, "inconclusive") == {"sensitivity/lesion"}
    assert verdict["sensitivity/lesion"].images_needed > 300  # the rule of three
    with pytest.raises(BadInput, match="Did you mean 'lesion'"):
        verdict_on(planted(), class_floors={"lesions": 0.9}, waive=CHEAP)


@pytest.mark.parametrize("organ_side", [None, 12, 30])
def test_the_control_has_the_lesions_area_and_none_of_its_pixels(organ_side):
    lesion, organ = np.zeros((2, 32, 32), dtype=bool)
    lesion[:10, :10] = organ[:organ_side, :organ_side] = True
    area = equal_area_elsewhere(lesion, organ if organ_side else None, np.random.default_rng(0))
    assert area.sum() == 100 and not (area & lesion).any()
    assert (area & organ).sum() == min(100, organ.sum() - 100)
