import numpy as np
import pytest

from tests.release.gate.planted import EXPLAINING, PROBES
from xaigate import Classifier
from xaigate.steps.train import images_of


@pytest.fixture
def check(verdict_on):
    return lambda *models, **policy: verdict_on(*models, waive=EXPLAINING + PROBES, **policy)["champion"]


@pytest.fixture
def missing(planted, phantoms):
    """A model whose threshold makes it miss exactly so many of the validation lesions."""
    rows = [row for row in phantoms.rows("val") if phantoms.labels[row]]
    found = np.sort(Classifier.load(planted(gain=2.0)).predict(images_of(phantoms, rows))[:, 1])
    return lambda count: (planted(gain=2.0, threshold=found[count - 1 : count + 1].mean()), count / len(rows) / 2)


def test_an_equal_model_passes_unless_proof_is_demanded(check, planted):
    model, champion = planted(), planted(gain=19.0)
    assert (found := check(model, champion=champion)).status == "pass" and found.value == 0
    assert (strict := check(model, champion=champion, champion_strict=True)).status == "inconclusive"
    assert strict.images_needed > strict.images


def test_a_loss_beyond_the_margin_fails_without_being_significant(check, planted, missing):
    model, loss = missing(1)
    found = check(model, champion=planted())
    assert found.status == "fail" and found.value == pytest.approx(-loss) and found.high > 0
    assert check(model, champion=planted(), champion_margin=0.05).status == "pass"
    assert check(planted(), champion=model).value == pytest.approx(loss)


def test_a_significant_loss_fails_within_the_margin(check, planted, missing):
    found = check(missing(15)[0], champion=planted(), champion_margin=0.9)
    assert found.status == "fail" and "significantly worse" in found.detail


def test_classes_are_matched_by_name(check, planted):
    mirrored = planted(gain=-20.0, classes=["lesion", "healthy"])
    assert check(planted(), champion=mirrored).value == check(mirrored, champion=planted()).value == 0
    found = check(planted(), champion=planted(classes=["cat", "dog"]))
    assert found.status == "inconclusive" and "cat" in found.detail


def test_images_that_the_champion_was_trained_on_are_left_out(check, planted, phantoms, other_phantoms):
    resplit = other_phantoms(val_share=0.5)
    seen = resplit.manifest["id"][resplit.rows("val")].isin(phantoms.manifest["id"][phantoms.rows("train")])
    found = check(planted(resplit), resplit, champion=planted())
    assert f"trained on the patients of {seen.sum()} of the {len(seen)}" in found.detail
    assert (found.status, found.images) in [("pass", (~seen).sum()), ("inconclusive", None)]
    assert "not at hand" in check(planted(), champion=planted(imported=True)).detail


def test_a_champion_of_another_size_is_not_given_blurred_images(check, planted):
    smaller, larger = (check(planted(), champion=planted(size=size, imported=True)) for size in (56, 96))
    assert smaller.status == "pass" and "shrunk to 56 px" in smaller.detail
    assert larger.status == "inconclusive"
