import numpy as np
import pytest

from xaigate import Lime
from xaigate.explainers.edges import Edges
from xaigate.metrics.sanity import sanity_check
from xaigate.metrics.settings import SanitySettings
from xaigate.steps.cases import cases_of, choose_rows
from xaigate.steps.train import images_of


@pytest.fixture(scope="module")
def check(classifier, phantoms):
    def run(explainer, images, **settings):
        rows = choose_rows(phantoms, "test", images, seed=0)
        cases = list(cases_of(phantoms, rows, classifier.classes, seed=0))
        calibration = images_of(phantoms, choose_rows(phantoms, "train", 32, seed=0))
        groups, areas = list(phantoms.manifest["group"][rows]), {case.id: 600 for case in cases}
        return sanity_check(classifier, explainer, cases, groups, calibration, SanitySettings(**settings), areas)

    return run


def values(result, metric):
    return [score.value for scores in result.scores for score in scores if score.metric == metric]


def test_lime_passes(check):
    result = check(Lime(scale_kernel=True), images=16)
    assert result.status == "pass"
    assert list(result.strip)[:2] == ["trained", "stem"]
    assert np.nanmean(values(result, "sanity_rank_reseeded")) > np.nanmean(values(result, "sanity_rank/6_head")) + 0.4


def test_an_edge_detector_fails(check):
    result = check(Edges(), images=6, order="output_first")
    assert result.status == "fail"
    assert np.nanmin(values(result, "sanity_ssim/6_stem")) == pytest.approx(1)


def test_the_verdict_needs_only_the_last_stage(check):
    whole, last = (check(Lime(scale_kernel=True), images=2, samples=50, curve=curve) for curve in (True, False))
    assert values(last, "sanity_position_ssim") == values(whole, "sanity_position_ssim")
    assert values(whole, "sanity_ssim/1_stem") and not values(last, "sanity_ssim/1_stem")


def test_two_images_decide_nothing(check):
    assert check(Edges(), images=2, curve=False).status == "inconclusive"
