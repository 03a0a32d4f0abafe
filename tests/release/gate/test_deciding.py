import math

import numpy as np
import pytest
from scipy import stats

from xaigate.release.gate.deciding import against, mean_over_patients, with_growing_evidence
from xaigate.release.gate.verdict import Check, Verdict
from xaigate.stats.intervals import Estimate


@pytest.mark.parametrize(
    ("low", "high", "above", "below"),
    [
        (0.6, 0.8, "pass", "fail"),
        (0.2, 0.4, "fail", "pass"),
        (0.4, 0.7, "inconclusive", "inconclusive"),
        (0.5, 0.5, "fail", "fail"),
        (math.nan, math.nan, "inconclusive", "inconclusive"),
    ],
)
def test_only_an_interval_clear_of_the_limit_passes(low, high, above, below):
    estimate = Estimate((low + high) / 2, low, high, 10)
    assert against("x", estimate, 0.5, "").status == above
    assert against("x", estimate, 0.5, "", below=True).status == below


def test_the_interval_is_students_over_patients():
    by_patient = np.random.default_rng(0).normal(size=9)
    found = mean_over_patients(by_patient.repeat(3), np.arange(9).repeat(3), alpha=0.01)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(by_patient, 0).confidence_interval(0.99))


def test_few_patients_or_mostly_missing_scores_prove_nothing():
    few = mean_over_patients(np.ones(40), np.arange(40) % 4)
    missing = mean_over_patients(np.where(np.arange(40) < 19, 1.0, np.nan), np.arange(40))
    assert [against("x", found, 0, "").status for found in (few, missing)] == ["inconclusive"] * 2


def test_the_images_needed_are_those_of_a_power_calculation():
    reach = 1.96 / math.sqrt(20)  # a standard deviation of 1
    check = against("x", Estimate(0.2, 0.2 - reach, 0.2 + reach, 20), 0, "")
    assert check.images_needed == pytest.approx(((1.96 + 0.8416) / 0.2) ** 2, rel=0.03)
    assert f"About {check.images_needed} images" in check.detail and "failing" not in check.detail
    assert "towards failing" in against("x", Estimate(0.2, 0.2 - reach, 0.2 + reach, 20), 0.3, "").detail


def settle(values, persist=True):
    def look(rows, alpha):
        return against("x", mean_over_patients(values[rows], rows, alpha=alpha), 0, "")

    return with_growing_evidence(look, np.arange(len(values)), 8, persist=persist)


def test_images_are_drawn_until_the_check_is_settled_or_none_are_left():
    noise = np.resize([1.0, -1.0], 100)
    assert [(c.status, c.images) for c in map(settle, (noise + 5, noise + 0.6, noise + 0.01))] == [
        ("pass", 8),
        ("pass", 32),
        ("inconclusive", 100),
    ]
    assert settle(noise + 0.6, persist=False).images == 8


def test_five_looks_pass_a_model_at_the_limit_no_more_often_than_one_would():
    # Five looks at 95% each would pass 8% of these.
    draws = np.random.default_rng(0).normal(size=(1000, 128))
    assert np.mean([settle(values).status == "pass" for values in draws]) < 0.025 + 2 * math.sqrt(0.025 / 1000)


def test_a_verdict_fails_closed():
    def verdict(*statuses):
        found = Verdict(tuple(Check("x", status) for status in statuses), "", "", "", 0)
        return found.passed, found.failed

    assert verdict("pass", "waived") == (True, False)
    assert verdict("pass", "inconclusive") == verdict() == (False, False)
    assert verdict("pass", "fail") == (False, True)
