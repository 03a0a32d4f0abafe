"""The adjusted estimator against the exact answer: classic LIME's regression over every mask there is."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression

from tests.metrics.corner import corner_model
from xaigate import BadInput, Lime
from xaigate.explainers.adjusted.estimate import adjusted_problem, complementary_masks
from xaigate.explainers.adjusted.free_masks import FreeMasks
from xaigate.explainers.adjusted.ridge import PENALTIES, fit_polynomial
from xaigate.explainers.adjusted.terms import likely_terms
from xaigate.explainers.segments import grid_segments
from xaigate.explainers.surrogate import Samples, fit

COUNT = 16
SEGMENTS = grid_segments(np.zeros((56, 56, 3)), COUNT)
EVERY_MASK = np.array(list(product([False, True], repeat=COUNT)))
RNG = np.random.default_rng(0)
FIRST, SECOND = RNG.normal(0, 0.5, (COUNT, 12)), RNG.normal(0, 0.5, (12, 6))


def network(keep):
    return np.tanh((keep - 0.5) @ FIRST + 0.3) @ SECOND


def two_classes(probability):
    return np.column_stack([probability, 1 - probability])


MODELS = {
    "softmax": lambda keep: softmax(network(keep), axis=1),
    "sigmoid": lambda keep: expit(network(keep)),
    "votes": lambda keep: two_classes((network(keep)[:, :4] > 0).mean(axis=1)),  # exactly 0 and 1 at times
}


def limit(model, selected=slice(None)):
    closeness = np.exp(-((1 - np.sqrt(EVERY_MASK.mean(axis=1))) ** 2) / 0.125)
    return LinearRegression().fit(EVERY_MASK[:, selected] * 1.0, model(EVERY_MASK)[:, 0], closeness)


def adjusted(name, samples, seed, features=None, selection="auto"):
    rng = np.random.default_rng(seed)
    keep = complementary_masks(samples, COUNT, rng)
    activation = "sigmoid" if name == "sigmoid" else "softmax"
    return adjusted_problem(keep, MODELS[name](keep), 0, activation, SEGMENTS, rng).fit(features, selection)


def classic(name, samples, seed):
    keep = np.random.default_rng(seed).random((samples, COUNT)) < 0.5
    return fit(Samples.of(keep, MODELS[name](keep)[:, 0]), None, "auto").weights


# Pairs repeat each other on a model that answers a mask's complement with the opposite, and then cost up to 2×.
@pytest.mark.parametrize(("name", "least_gain"), [("softmax", 2), ("sigmoid", 1), ("votes", 0.5)])
def test_its_error_beside_classic_and_its_intervals_around_the_exact_weights(name, least_gain):
    exact = limit(MODELS[name]).coef_
    runs = [adjusted(name, 300, seed) for seed in range(30)]
    errors, stderr = np.array([run.weights - exact for run, _ in runs]), np.array([error for _, error in runs])
    assert 0.90 <= np.mean(np.abs(errors) < 1.96 * stderr) <= 0.98
    assert least_gain * np.mean(errors**2) < np.mean([(classic(name, 300, seed) - exact) ** 2 for seed in range(30)])


def test_it_converges_on_the_exact_fit():
    exact, (found, stderr) = limit(MODELS["softmax"]), adjusted("softmax", 20_000, 0)
    assert (
        np.linalg.norm(found.weights - exact.coef_) < 1.5 * np.linalg.norm(stderr) < 0.015 * np.linalg.norm(exact.coef_)
    )
    assert found.intercept == pytest.approx(exact.intercept_, abs=1e-3)


@pytest.mark.parametrize(("features", "selection"), [(3, "auto"), (8, "auto"), (3, "lasso")])
def test_it_selects_what_classic_selects_on_every_mask(features, selection):
    expected = fit(Samples.of(EVERY_MASK, MODELS["softmax"](EVERY_MASK)[:, 0]), features, selection)
    found, stderr = adjusted("softmax", 4000, 0, features, selection)
    assert set(found.selected) == set(expected.selected) == set(np.flatnonzero(np.isfinite(stderr)))
    np.testing.assert_allclose(found.weights, expected.weights, atol=2e-3)


def test_left_out_predictions_are_those_of_a_fit_without_the_sample():
    terms, keep = likely_terms(SEGMENTS, 30)[0], EVERY_MASK[::1021]
    outputs, values = network(keep)[:, :1], terms.values(keep)

    def refitted(penalty, row):
        x, y = np.delete(values, row, axis=0), np.delete(outputs, row, axis=0)
        return values[row] @ np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y)

    by_penalty = [np.array([refitted(penalty, row) for row in range(len(keep))]) for penalty in PENALTIES]
    best = min(by_penalty, key=lambda predicted: np.square(predicted - outputs).sum())
    np.testing.assert_allclose(fit_polynomial(terms, keep, outputs).left_out, best, atol=1e-8)


@pytest.mark.parametrize("count", [2, 9, 40, 300])
def test_free_masks_give_a_polynomials_values_and_its_main_effects(count):
    rng = np.random.default_rng(count)
    free = FreeMasks(count, 12, rng)
    signs = free.evaluate(np.arange(count)[:, None], np.eye(count))
    assert set(np.unique(signs)) == {-1, 1}
    assert (free.shown == (signs > 0).sum(axis=1)).all()
    members, coefficients = rng.integers(0, count + 1, (20, 3)), rng.normal(size=(20, 2))
    padded = np.column_stack([signs, np.ones(len(signs))])
    np.testing.assert_allclose(
        free.evaluate(members, coefficients), padded[:, members].prod(2) @ coefficients, atol=1e-9
    )
    effects = rng.normal(size=count)
    np.testing.assert_allclose(free.means(3 + signs @ effects), [3, *effects], atol=1e-9)


@pytest.fixture(scope="module")
def scene():
    model = corner_model()
    return model, np.random.default_rng(0).integers(0, 256, (model.size, model.size, 3), dtype=np.uint8)


GRID = {"segmenter": "grid", "segments": 16, "fill": "constant"}


def test_it_stops_once_the_top_is_settled(scene):
    whole, early = (Lime(4000, settle=settle, **GRID).explain(*scene, 0) for settle in (0, 1))
    assert early.calls < whole.calls == 4000
    assert np.abs(early.weights).argmax() == np.abs(whole.weights).argmax()


def test_too_few_samples_for_pairs_get_the_classic_fit(scene):
    few = (Lime(90, estimator=estimator, **GRID).explain(*scene, 0).weights for estimator in ("adjusted", "classic"))
    np.testing.assert_array_equal(*few)


@pytest.mark.parametrize("options", [{"settle": -1}, {"settle": 5, "estimator": "classic"}, {"estimator": "best"}])
def test_bad_options_are_refused(options):
    with pytest.raises(BadInput, match=r"explainer\.(settle|estimator)"):
        Lime(**options)
