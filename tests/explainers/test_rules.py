"""What ABELE and LORE share, and LORE."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.devices import DEVICES
from xaigate import Classifier, Lore
from xaigate.explainers.abele.neighbourhood import crossed, fitness, mutated, winners
from xaigate.explainers.abele.rules import LocalTree


def test_fitness_follows_its_formula():
    def sigmoid(u):
        return 1 / (1 + math.exp(-10 * (u - 0.5)))

    outputs, alike = np.array([[0.6, 0.8]] * 3), np.array([True, False, True])
    expected = [sigmoid(0.7) + sigmoid(0.6), sigmoid(0.7) + 1 - sigmoid(0.6), sigmoid(0.6)]
    assert 2 * fitness(np.array([0.3, 0.3, 0]), outputs, np.array([0.5, 0]), alike) == pytest.approx(expected)


def test_the_genetic_operators_have_their_rates():
    rng, count = np.random.default_rng(0), 20_000
    # The best of three uniform draws has the mean ¾.
    assert (winners(np.arange(count), rng) / count).mean() == pytest.approx(3 / 4, abs=0.01)
    children = crossed(np.tile([[0], [1]], (count // 2, 200)), rng)
    assert (children[::2] + children[1::2] == 1).all() and (np.diff(children) != 0).sum(axis=1).max() == 2
    assert children[::2].any(axis=1).mean() == pytest.approx(0.5, abs=0.02)
    changed = mutated(np.zeros((count, 200)), np.ones((count, 200)), 0.2, rng)
    assert changed.any(axis=1).mean() == pytest.approx(0.2, abs=0.01)
    assert changed[changed.any(axis=1)].mean() == pytest.approx(0.2, abs=0.01)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 200))
def test_rules_hold_for_the_anchor_and_stepping_enters_each_counter_rule(seed, count):
    rng = np.random.default_rng(seed)
    points, labels = rng.standard_normal((count, 3), dtype=np.float32), rng.integers(3, size=count)
    tree = LocalTree(points, labels, rng.random(count), 0, "abc", rng)
    assert tree.rule.holds(points)[0] and tree.rule.outcome == labels[0]
    broken = [len(rule.broken_by(points[0])) for rule in tree.counter_rules()]
    assert broken == sorted(broken) and 0 not in broken
    for rule, changes in zip(tree.counter_rules(), broken, strict=True):
        stepped = rule.entered(points[:1], 0.3)
        assert rule.outcome != labels[0] and rule.holds(stepped).all() and (stepped != points[0]).sum() == changes


def test_a_conjunction_is_recovered_with_its_shares():
    points = np.indices([2] * 8).reshape(8, -1).T[::-1].astype(bool)
    labels = (points[:, 2] & points[:, 5]).astype(int)
    tree = LocalTree(points, labels, np.zeros(len(points)), 0, ["no", "yes"], np.random.default_rng(0))
    assert {(part.feature, part.above) for part in tree.rule.conditions} == {(2, True), (5, True)}
    assert sorted(tree.contributions(1)) == pytest.approx([0] * 6 + [1 / 4, 1 / 2])
    assert list(tree.fidelities.values())[:3] == [1, 3 / 4, 1]


@pytest.mark.parametrize("device", DEVICES)
def test_lore_names_the_segment_that_holds_the_patch(stripe_model, planted, device):
    model = Classifier(stripe_model.graph, stripe_model.signature, device=device)
    lore, (image, (patch, *_)) = Lore(segmenter="grid", segments=4), planted(0)
    found = lore.explain(model, image)
    (segment,) = np.unique(found.segments[patch])
    assert str(found.rule) == f"segment {segment} shown → present"
    assert found.summary()["counter_rules"] == [f"segment {segment} hidden → absent"]
    assert np.flatnonzero(found.weights).tolist() == [segment] and not found.notes
    assert found.neighbourhood == {"absent": 8, "present": 7}  # every other choice of four segments, once
    against = lore.explain(model, image, "absent")
    assert against.weights[segment] < 0 and "calls this image present, not absent" in against.notes[0]
    blank = lore.explain(model, np.full_like(image, 128))
    assert not blank.attribution.any() and "the map is blank" in blank.notes[0]
