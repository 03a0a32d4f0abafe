"""The contract of every registered metric. A new one is tested by being registered."""

import math
from pathlib import Path

import numpy as np
import pytest

from tests.metrics.corner import CORNER, GRID, IMAGE, by_name, by_pixels, by_segments, corner_model, evidence_of
from xaigate import BadInput, Lime
from xaigate.explainers.refined import RefinedLime
from xaigate.metrics.base import Scale, metric
from xaigate.metrics.registry import METRICS, load_metrics
from xaigate.metrics.score import Score
from xaigate.metrics.settings import EvaluateSettings

every_metric = pytest.mark.parametrize("measure", load_metrics(METRICS), ids=METRICS)
MASKS = {"lesion": CORNER, "organ": np.isin(GRID, [0, 1, 4, 5])}
OPTIONS = {"samples": 100, "segmenter": "grid", "segments": 16, "fill": "constant"}


@pytest.fixture(scope="module")
def faithful():
    def explain(image, seed):
        return RefinedLime().refine(Lime(**OPTIONS).explain(corner_model(), image, 0, seed), MASKS["organ"])

    return evidence_of(explain(IMAGE, 0), explain, **MASKS)


def random_map(kind, seed):
    rng = np.random.default_rng(seed)
    return by_segments(rng.normal(size=16)) if kind == "segments" else by_pixels(rng.normal(size=CORNER.shape))


@every_metric
def test_a_faithful_map_gets_every_declared_score_on_the_better_side_of_chance(measure, faithful):
    before = faithful.explanation.attribution.copy()
    scores = by_name(measure(faithful))
    assert set(scores) == {scale.name for scale in measure.scales}
    for scale in measure.scales:
        score = scores[scale.name]
        assert all(scale.bounds[0] - 1e-9 <= number <= scale.bounds[1] + 1e-9 for number in (score.value, score.chance))
        if scale.better != "neither":
            assert (score.value - score.chance) * (1 if scale.better == "higher" else -1) > 0.1, score
    assert by_name(measure(faithful)) == scores
    assert np.array_equal(faithful.explanation.attribution, before)


@every_metric
@pytest.mark.parametrize("kind", ["segments", "pixels"])
def test_random_maps_score_at_chance(measure, kind):
    def explain(image, seed):
        return random_map(kind, [seed, image.sum()])

    runs = [by_name(measure(evidence_of(explain(IMAGE, seed), explain, seed=seed, **MASKS))) for seed in range(120)]
    for scale in measure.scales:
        gaps = np.array([run[scale.name].value - run[scale.name].chance for run in runs if scale.name in run])
        if scale.better != "neither" and len(gaps):
            assert abs(np.nanmean(gaps)) < 3.5 * np.nanstd(gaps) / math.sqrt(len(gaps)), scale.name


@every_metric
@pytest.mark.parametrize("explanation", [by_segments(np.zeros(16)), by_segments(-np.ones(16)), by_pixels(0 * GRID)])
@pytest.mark.parametrize("mask", [None, GRID < 0, GRID >= 0], ids=["absent", "blank", "full"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_what_is_undefined_is_missing_with_a_reason(measure, explanation, mask):
    for score in measure(evidence_of(explanation, lesion=mask, organ=mask)):
        assert math.isnan(score.value) == bool(score.reason)
        if score.metric.startswith(("lesion", "organ", "overlap")) and (mask is None or not mask.any()):
            assert score.reason == "not annotated"


@every_metric
def test_the_manual_names_every_score(measure):
    manual = (Path(__file__).parents[2] / "docs/scores.md").read_text(encoding="utf-8")
    assert [scale.name for scale in measure.scales if f"`{scale.name}`" not in manual] == []


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (0.5, "must return a list of Score"),
        ([Score("other", 1)], "'other' twice, or without declaring"),
        ([Score("mine", 1), Score("mine", 1)], "'mine' twice"),
        ([Score("mine")], "gave nan for mine"),
        ([Score("mine", math.inf)], "gave inf for mine"),
    ],
)
def test_a_metric_that_breaks_the_contract_is_named(given, fault, faithful):
    @metric(Scale("mine", "higher", "0"))
    def careless(evidence):
        return given

    with pytest.raises(BadInput, match=f"The metric careless .*{fault}"):
        careless(faithful)


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        (["stabilty"], "Did you mean 'stability'"),
        ([], "at least one"),
        (["no.such"], "cannot be imported"),
        (["math.sqrt"], "is not a metric"),
        (["overlap", "xaigate.metrics.overlap:overlap"], "2 scores named overlap"),
    ],
)
def test_a_bad_choice_of_metrics_is_refused(names, fault):
    with pytest.raises(BadInput, match=fault):
        load_metrics(EvaluateSettings(metrics=names).metrics)
