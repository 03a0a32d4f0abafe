"""A world with a closed form: each latent feature is one cell's grey level, and the model reads one or two cells."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from tests.autoencoders import CELL_STEP, CELLS, POLICED, cell_by_cell
from tests.devices import DEVICES
from xaigate import Abele, Autoencoder, BadInput, Classifier, Explanation

SIZE, CELL, SAMPLES = 21, 3, 400
CENTRE, CORNER = 24, 40


def reader(rows, biases, device="cpu"):
    """Logits are `rows` (classes×cells) times the latent features, which the cells' middle pixels show exactly."""
    head, middles = nn.Linear(3 * SIZE**2, len(rows)), np.kron(rows.reshape(-1, 7, 7), np.pad([[1]], 1))
    head.weight.data = torch.tensor(np.tile(middles.reshape(len(rows), -1), 3) / 3 / CELL_STEP).float()
    head.bias.data = torch.tensor(biases).float()
    net, classes = nn.Sequential(nn.Flatten(), head), ["dark", "bright", "corner"][: len(rows)]
    return Classifier.from_torch(net, classes=classes, size=SIZE, mean=[0.5] * 3, std=[0.5] * 3, device=device)


def centre_reader(threshold=0.0, device="cpu"):
    return reader(np.array([np.zeros(CELLS), 4 * np.eye(CELLS)[CENTRE]]), [0, -4 * threshold], device)


def picture(levels):
    cells = np.random.default_rng(0).normal(0, 0.5, CELLS)
    cells[list(levels)] = list(levels.values())
    grey = np.kron(cells.reshape(7, 7), np.ones((CELL, CELL))) * CELL_STEP * 127.5 + 127.5
    return grey.round().astype(np.uint8)[..., None].repeat(3, axis=2)


@pytest.fixture(scope="module")
def abele(tmp_path_factory):
    return Abele(cell_by_cell(tmp_path_factory.mktemp("autoencoder") / "cells", SIZE), samples=SAMPLES)


def assert_promises(found, model):
    """Checked from the pictures and from the hand-made discriminator's formula."""
    assert len(found.exemplars) and len(found.counter_exemplars)
    assert (model.classify(found.exemplars) == found.target).all() and found.rule.outcome == found.target
    for part in found.rule.conditions:
        assert ((found.exemplar_points[:, part.feature] > part.threshold) == part.above).all()
    assert model.classify(found.counter_exemplars).tolist() == found.counter_classes
    assert found.target not in found.counter_classes
    assert (np.concatenate([found.exemplar_points, found.counter_points])[:, POLICED] < 1).all()


@pytest.mark.parametrize("device", DEVICES)
def test_it_finds_the_cell_that_the_model_reads(abele, device):
    model, image = centre_reader(device=device), picture({CENTRE: 1.5})
    found = abele.explain(model, image)
    assert_promises(found, model)
    first = found.rule.conditions[0]
    assert (first.feature, first.above) == (CENTRE, True) and first.threshold == pytest.approx(0, abs=0.05)
    assert found.keeps_class and not found.notes and found.fidelity_heldout > 0.9 > found.fidelity_heldout_chance
    assert str(found.counter_rules[0]).startswith(f"z{CENTRE} ≤") and str(found.counter_rules[0]).endswith("→ dark")
    origin = Autoencoder.load(abele.autoencoder).encode(image[None])[0]
    assert abs(found.counter_points[0] - origin).argmax() == CENTRE
    assert len(found.exemplars) == 16 and len(np.unique(found.counter_exemplars, axis=0)) == 4
    assert sum(found.neighbourhood.values()) == SAMPLES - 1 and set(found.neighbourhood) == {"dark", "bright"}
    difference = image[..., 0] / 255 - found.exemplars[..., 0] / 255
    np.testing.assert_allclose(found.attribution, np.median(difference, axis=0), atol=1e-6)


def test_exemplars_lie_about_a_radius_from_the_reconstruction(abele):
    for radius in (0.01, 0.04):
        found = replace(abele, radius=radius).explain(centre_reader(), picture({CENTRE: 1.5}))
        apart = np.sqrt(np.mean((found.exemplars / 255 - found.reconstruction / 255) ** 2))
        assert 0.6 * radius < apart < 1.2 * radius


def test_an_image_whose_own_point_is_invalid_gets_valid_exemplars_like_it(abele):
    model, image = centre_reader(), picture({CENTRE: 1.5, POLICED: 3})
    found = abele.explain(model, image)
    assert_promises(found, model)
    assert np.unravel_index(found.attribution.argmax(), (SIZE, SIZE))[1] // CELL == POLICED


def test_counter_exemplars_of_the_nearer_class_come_first(abele):
    model = reader(4 * np.array([np.zeros(CELLS), *np.eye(CELLS)[[CENTRE, CORNER]]]), [0, 0, 0])
    found = abele.explain(model, picture({CENTRE: -2.5, CORNER: -0.5}))
    assert_promises(found, model)
    assert found.counter_classes == [2, 2, 2, 2, 1]


def test_the_operating_threshold_decides_the_class(abele):
    plain = centre_reader()
    model = Classifier(plain.graph, replace(plain.signature, threshold=0.98), device="cpu")
    found = abele.explain(model, picture({CENTRE: 0.5}))
    assert found.target == 0 and model.predict(found.image[None]).argmax() == 1
    assert_promises(found, model)


def test_a_target_that_is_not_predicted_shows_what_would_have_to_change(abele):
    model = centre_reader()
    found = abele.explain(model, picture({CENTRE: -2}), "bright")
    assert_promises(found, model)
    assert found.predicted == 0 and found.keeps_class and "calls this image dark, not bright" in found.notes[0]
    assert tuple(np.array(np.unravel_index(found.attribution.argmin(), (SIZE, SIZE))) // CELL) == (3, 3)


def test_it_says_when_no_other_class_exists(abele):
    model, image = centre_reader(threshold=-50), picture({})
    found = abele.explain(model, image)
    assert found.counter_exemplars.shape == (0, SIZE, SIZE, 3) and len(found.exemplars) == 16
    assert str(found.rule) == "always → bright" and found.notes == [
        f"No counter-exemplar was found among {SAMPLES - 1} valid neighbours."
    ]
    unreachable = abele.explain(model, image, "dark")
    assert not unreachable.attribution.any() and any("No exemplar of dark" in note for note in unreachable.notes)


def test_it_says_when_the_reconstruction_loses_the_class_and_detail_keeps_it(abele):
    """The model reads one pixel, which a cell averages away."""
    head = nn.Linear(3 * SIZE**2, 2, bias=False)
    head.weight.data.zero_()[1, 10 * SIZE + 10] = 20
    net = nn.Sequential(nn.Flatten(), head)
    model = Classifier.from_torch(net, classes=["no", "spot"], size=SIZE, mean=[0.5] * 3, std=[0.5] * 3, device="cpu")
    image = picture({CENTRE: -1.5})
    image[10, 10] = 170
    found = abele.explain(model, image)
    assert not found.keeps_class and "the image spot and its reconstruction no" in found.notes[0]
    assert_promises(found, model)
    sharp = replace(abele, detail=True).explain(model, image)
    assert_promises(sharp, model)
    assert sharp.keeps_class and (sharp.exemplars[:, 10, 10, 0] > sharp.exemplars[:, 10, 9, 0] + 40).all()
    assert sharp.attribution.argmax() == 10 * SIZE + 10


def test_no_point_is_scored_twice_and_generations_go_whole(abele, monkeypatch):
    batches, decode = [], Autoencoder.decode
    monkeypatch.setattr(Autoencoder, "decode", lambda *given: batches.append(given[1]) or decode(*given))
    abele.explain(centre_reader(), picture({CENTRE: 1.5}))
    points = np.concatenate(batches)
    assert len(np.unique(points, axis=0)) == len(points) and len(batches) < 25
    assert 0.9 * abele.calls < len(points) <= abele.calls


def test_an_autoencoder_of_another_size_serves(tmp_path):
    model = centre_reader()
    assert_promises(Abele(cell_by_cell(tmp_path / "large", 299), 100).explain(model, picture({CENTRE: 1.5})), model)


def test_saving_keeps_pixels_out_of_all_but_the_sheet(abele, tmp_path):
    found = abele.explain(centre_reader(), picture({CENTRE: 1.5}))
    found.save(tmp_path / "case.npz")
    assert Explanation.load(tmp_path / "case.npz", found.image).fidelity == found.fidelity
    assert all(part.ndim < 3 for part in np.load(tmp_path / "case.npz").values())
    summary = json.loads((tmp_path / "case.json").read_text(encoding="utf-8"))
    assert summary == found.summary() and summary["counter_classes"] == ["dark"] * 4
    assert Image.open(tmp_path / "case.png").width > 500
    assert "brighter" in found.plot().axes[-1].get_ylabel()


def test_refusals(tmp_path):
    model, image = centre_reader(), picture({})
    with pytest.raises(BadInput, match="Train one with `xaigate autoencoder`"):
        Abele().explain(model, image)
    with pytest.raises(BadInput, match="is not a stored autoencoder"):
        Abele(str(tmp_path)).explain(model, image)
    for option, value in {"samples": 19, "exemplars": 0, "counter_exemplars": 257, "radius": float("nan")}.items():
        with pytest.raises(BadInput, match=f"explainer.{option} must be"):
            Abele(**{option: value})
