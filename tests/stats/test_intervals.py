import numpy as np
import pytest
from scipy import stats

from xaigate.stats.comparison import compare_arms, holm, mann_whitney, paired_difference
from xaigate.stats.intervals import estimate_mean

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(size=40)


def ends(estimate):
    return estimate.low, estimate.high


def test_independent_images_get_students_interval(values):
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert ends(estimate_mean(values, np.arange(40))) == pytest.approx(expected)


def test_copies_of_a_patients_image_add_no_certainty(values):
    copied = estimate_mean(values.repeat(5), np.arange(40).repeat(5))
    assert ends(copied) == pytest.approx(ends(estimate_mean(values, np.arange(40))))
    assert copied.n == 200


def test_seeds_that_differ_on_every_image_get_students_interval_over_seeds():
    seeds = np.array([0.2, 0.5, 0.6])
    expected = stats.ttest_1samp(seeds, 0).confidence_interval()
    assert ends(estimate_mean(seeds[:, None] * np.ones(40), np.arange(40))) == pytest.approx(expected)


def test_all_correct_gets_wilsons_interval_for_the_number_of_patients():
    expected = stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert ends(estimate_mean(np.ones((3, 60)), np.arange(60) // 3)) == pytest.approx(expected)


def test_strata_count_equally():
    assert estimate_mean([1, 1, 1, 1, 0, 1], np.arange(6), strata=[0, 0, 0, 0, 1, 1]).mean == 0.75


def test_missing_values_are_left_out(values):
    estimate = estimate_mean(np.where(np.arange(40) < 30, values, np.nan), np.arange(40))
    assert (estimate.mean, estimate.n) == (pytest.approx(values[:30].mean()), 30)


def test_too_little_data_gives_no_interval():
    assert np.isnan(ends(estimate_mean([0.2, 0.4], [7, 7]))).all()
    nothing = estimate_mean([np.nan, np.nan], [0, 1])
    assert np.isnan([nothing.mean, *ends(nothing)]).all() and nothing.n == 0


def test_the_interval_respects_the_scores_range():
    assert estimate_mean([0.99, 1.0, 0.5], [0, 1, 2], bounds=(-1, 1)).high <= 1
    assert estimate_mean([0.01, 0.0, 3.0], [0, 1, 2], bounds=(0, np.inf)).low == 0


def test_a_difference_on_one_seed_is_the_paired_t_test(values):
    others = values + np.random.default_rng(1).normal(0.1, 0.3, 40)
    expected, difference = stats.ttest_rel(values, others), paired_difference(values, others, np.arange(40))
    assert difference.p == pytest.approx(expected.pvalue)
    assert ends(difference.estimate) == pytest.approx(expected.confidence_interval())


def test_a_difference_that_only_seeds_move_is_welchs_test(values):
    first, second = np.array([0.5, 0.7, 0.8]), np.array([0.1, 0.15, 0.3, 0.2])
    difference = paired_difference(values + first[:, None], values + second[:, None], np.arange(40))
    assert difference.p == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)


def test_a_difference_uses_only_the_images_that_both_arms_scored(values):
    estimate = paired_difference(np.where(values > 0, values + 1, np.nan), values, np.arange(40)).estimate
    assert (estimate.mean, estimate.n) == (pytest.approx(1), (values > 0).sum())


def test_two_perfect_arms_are_not_known_to_be_equal():
    comparison = compare_arms({"a": np.ones((3, 20)), "b": np.ones((3, 20))}, np.arange(20))
    difference = comparison.differences["b"]
    assert difference.estimate.low < -0.1 and difference.estimate.high > 0.1
    assert (difference.p_holm, comparison.winner) == (1, None)


def test_a_few_patients_who_agree_are_no_more_than_a_sign_test():
    assert paired_difference([2.0, 2.01, 2.02, 2.0], np.zeros(4), np.arange(4)).p == stats.binomtest(4, 4).pvalue


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.01, 0.04, np.nan, 0.03, 0.005]), [0.03, 0.06, np.nan, 0.06, 0.02])
    assert holm([0.7, 0.9]).tolist() == [1, 1]


def test_five_folds_that_all_lie_above_five_others():
    assert mann_whitney([6, 7, 8, 9, 10, np.nan], [1, 2, 3, 4, 5]) == pytest.approx((25, 2 / 252))
    assert np.isnan(mann_whitney([1], [2, 3])).all()


def arms(seeds, **gains):
    rng = np.random.default_rng(0)
    return {arm: rng.normal(gain, 0.3, (seeds, 100)) for arm, gain in gains.items()}


def test_one_seed_names_no_winner_however_large_the_lead():
    comparison = compare_arms(arms(1, none=0, mixup=5), np.arange(100))
    assert (comparison.leader, comparison.winner) == ("mixup", None)
    assert not comparison.differences["mixup"].clear


def test_two_arms_that_both_beat_the_baseline_have_no_winner():
    comparison = compare_arms(arms(3, none=0, mixup=1, trivial=1), np.arange(100))
    assert all(difference.clear for difference in comparison.differences.values())
    assert ({comparison.leader, comparison.rival}, comparison.winner) == ({"mixup", "trivial"}, None)


def test_the_baseline_can_win_and_can_be_missing():
    table = arms(3, none=2, mixup=1, trivial=0)
    assert compare_arms(table, np.arange(100)).winner == "none"
    comparison = compare_arms(table | {"none": np.full(100, np.nan)}, np.arange(100))
    assert (comparison.winner, comparison.differences) == ("mixup", {})


def test_the_images_needed_follow_the_textbook_formula(values):
    differences = (values - values.mean()) / values.std(ddof=1) + 0.1
    comparison = compare_arms({"a": np.zeros(40), "b": differences}, np.arange(40))
    assert comparison.images_needed == pytest.approx(((1.96 + 0.84) / 0.1) ** 2, rel=0.04)


def test_no_number_of_images_makes_up_for_seeds_that_disagree(values):
    table = {"a": values + np.array([[0], [0.5], [1]]), "b": values + np.array([[0.1], [0.6], [1.1]])}
    comparison = compare_arms(table, np.arange(40))
    assert (comparison.winner, comparison.images_needed) == (None, None)
