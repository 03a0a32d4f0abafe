"""The contract of every block in conf/explainer, and what each makes of a planted truth."""

import numpy as np
import pytest
from scipy.stats import binomtest

from xaigate import BadInput, Explanation
from xaigate.config.files import available
from xaigate.config.methods import load_method
from xaigate.explainers.base import Case

NAMES = sorted(available("conf/explainer"))
CONTROLS = ["centre", "edges", "random"]
CALLS = 300


@pytest.fixture
def explainer(name, noise_painter):
    options = {"autoencoder": noise_painter} if name == "abele" else {}
    return load_method("explainer", name, options).instance.limited_to(CALLS)


def strongest_patch(explainer, model, planted, seed):
    image, masks = planted(seed)
    attribution = explainer.explain(model, image, "present", seed).attribution
    return np.argmax([attribution[mask].sum() for mask in masks]), attribution, masks


def test_the_planted_model_sees_one_patch_and_no_decoy(stripe_model, planted):
    image, masks = planted(0)
    without = [np.where(mask[..., None], 128, image).astype(np.uint8) for mask in masks]
    whole, erased, *others = stripe_model.predict(np.stack([image, *without]))[:, 1]
    assert whole > 0.8 > 0.2 > erased
    assert others == pytest.approx([whole] * 3, abs=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_contract(explainer, stripe_model, planted, tmp_path):
    images = [planted(seed)[0] for seed in range(3)]
    untouched, global_state = images[0].copy(), np.random.get_state()[1].copy()
    found = explainer.explain(stripe_model, images[0], "present", seed=5)

    assert found.target == 1 == explainer.explain(stripe_model, images[0]).target
    assert found.attribution.shape == images[0].shape[:2]
    assert np.isfinite(found.attribution).all() and np.ptp(found.attribution) > 0
    np.testing.assert_array_equal(images[0], untouched)
    np.testing.assert_array_equal(np.random.get_state()[1], global_state)
    if found.segments is not None:
        np.testing.assert_array_equal(np.unique(found.segments), np.arange(len(found.weights)))
        np.testing.assert_array_equal(found.weights[found.segments], found.attribution)

    cases = [Case(str(index), image, 1, 5) for index, image in enumerate(reversed(images))]
    *_, last = explainer.explain_all(stripe_model, cases)
    np.testing.assert_allclose(last.attribution, found.attribution, rtol=1e-6, atol=1e-9)

    found.save(tmp_path / "map.npz")
    np.testing.assert_array_equal(Explanation.load(tmp_path / "map.npz", images[0]).attribution, found.attribution)
    for image, target in ((images[0][1:], 1), (images[0] / 255, 1), (images[0], 2), (images[0], "presnet")):
        with pytest.raises(BadInput):
            explainer.explain(stripe_model, image, target)


@pytest.mark.parametrize("name", NAMES)
def test_a_graph_alone_is_explained_alike_or_refused(explainer, stripe_model, planted):
    image = planted(0)[0]
    graph_only = stripe_model.with_graph(stripe_model.graph)
    if explainer.needs_weights:
        with pytest.raises(BadInput, match=r"needs the model's torch weights.*explainer=lime"):
            explainer.explain(graph_only, image)
    else:
        found, expected = (explainer.explain(model, image).attribution for model in (graph_only, stripe_model))
        np.testing.assert_allclose(found, expected, atol=1e-9)


# ABELE's map is a difference of brightness, in which stripes cancel. test_abele.py plants a truth of its own.
@pytest.mark.parametrize("name", [name for name in NAMES if name not in (*CONTROLS, "abele")])
def test_a_real_explainer_finds_the_planted_patch(explainer, stripe_model, planted):
    for seed in range(8):
        patch, attribution, (truth, *decoys) = strongest_patch(explainer, stripe_model, planted, seed)
        assert patch == 0
        assert attribution[truth].sum() > 2 * max(abs(attribution[decoy].sum()) for decoy in decoys)


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_finds_it_only_by_chance(explainer, stripe_model, planted):
    trials = 400
    hits = sum(strongest_patch(explainer, stripe_model, planted, seed)[0] == 0 for seed in range(trials))
    assert binomtest(int(hits), trials, 1 / 4).pvalue > 0.01
