import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.devices import needs_gpu
from tests.formats import speck  # noqa: F401
from xaigate.augment.base import Batch
from xaigate.augment.flip_crop import FlipCrop
from xaigate.errors import BadInput, Refused
from xaigate.models.network import build_network
from xaigate.models.settings import ModelSettings
from xaigate.training.classifier import _Loop, learning_rate, train_classifier
from xaigate.training.loss import Loss, inverse_frequency
from xaigate.training.settings import TrainSettings

TINY = ModelSettings("test_resnet", "random", hidden=(8,), dropout=0.5)
QUICK = TrainSettings(epochs=3, keep="last")


class Killed(Exception):
    pass


def dying_after(batches):
    left = iter(range(batches))

    def augment(batch, rng):
        if next(left, None) is None:
            raise Killed
        return FlipCrop()(batch, rng)

    return augment


def test_a_killed_run_resumes_to_the_same_weights(phantoms, tmp_path):
    whole = train_classifier(phantoms, TINY, FlipCrop(), QUICK)
    per_epoch = len(phantoms.rows("train")) // QUICK.batch
    with pytest.raises(Killed):
        train_classifier(phantoms, TINY, dying_after(per_epoch + 2), QUICK, checkpoint=tmp_path / "state.pt")
    # Only two epochs' batches are allowed, so starting again from the first would fail.
    resumed = train_classifier(phantoms, TINY, dying_after(2 * per_epoch), QUICK, checkpoint=tmp_path / "state.pt")
    assert resumed.curves.equals(whole.curves)
    assert all(map(torch.equal, resumed.network.state_dict().values(), whole.network.state_dict().values()))


def test_a_frozen_backbone_keeps_its_weights_and_statistics(phantoms):
    frozen = replace(TINY, frozen=True)
    torch.manual_seed(0)
    before = build_network(frozen, 2, 64).state_dict()
    after = train_classifier(phantoms, frozen, FlipCrop(), replace(QUICK, epochs=1, loss="one_vs_rest")).network
    changed = {name for name, tensor in after.state_dict().items() if not torch.equal(tensor, before[name])}
    assert changed == {"body.fc.0.weight", "body.fc.0.bias", "body.fc.3.weight", "body.fc.3.bias"}


def test_training_stops_when_patience_runs_out(phantoms):
    stuck = TrainSettings(epochs=20, patience=2, learning_rate=1e-30)
    trained = train_classifier(phantoms, replace(TINY, frozen=True), FlipCrop(), stuck)
    assert (len(trained.curves), trained.kept_epoch) == (3, 1)


def test_a_nan_loss_stops_with_a_message(phantoms):
    with pytest.raises(Refused, match=r"NaN.*epoch 1"):
        train_classifier(phantoms, TINY, lambda batch, _: replace(batch, images=batch.images * np.nan), QUICK)


def test_the_papers_schedule():
    paper = TrainSettings(epochs=65, learning_rate=0.005, schedule="step", step_epoch=40, step_rate=0.001)
    assert [learning_rate(paper, done) for done in (0, 39.9, 40, 64)] == [0.005, 0.005, 0.001, 0.001]
    assert learning_rate(TrainSettings(epochs=10, learning_rate=2), 5) == pytest.approx(1)


def test_mixed_loss_is_the_papers_equation():
    labels, partners = torch.tensor([0, 0, 0, 1]), torch.tensor([1, 0, 0, 0])
    weights = inverse_frequency(labels.numpy(), 2)
    assert weights.tolist() == [4 / 3, 4]
    logits = torch.tensor([[2.0, 0], [0, 1], [1, 1], [3, 0]])
    surprise = -logits.log_softmax(dim=1).numpy()
    by_hand = [np.average(surprise[range(4), y], weights=weights[y]) for y in (labels.numpy(), partners.numpy())]
    loss = Loss(torch.tensor(weights).float(), one_vs_rest=False)
    assert loss.of_batch(logits, Batch(logits, labels, partners, 0.5)).item() == pytest.approx(np.mean(by_hand))
    each_class = functional.binary_cross_entropy(logits.sigmoid(), functional.one_hot(labels).float())
    assert Loss(torch.ones(2), one_vs_rest=True)(logits, labels).item() == pytest.approx(2 * each_class.item())


def test_a_misspelt_network_gets_the_nearest_name():
    with pytest.raises(BadInput, match="Did you mean 'densenet121'"):
        build_network(ModelSettings("densenet1211"), 2, 64)


@needs_gpu
def test_a_captured_step_trains_like_an_eager_one(phantoms):
    plain, exact = ModelSettings("test_resnet", "random"), replace(QUICK, mixed_precision=False)
    captured, eager = (
        train_classifier(phantoms, plain, FlipCrop(), replace(exact, capture=capture), device="cuda").curves
        for capture in (True, False)
    )
    for curve in ("train_loss", "val_loss"):
        np.testing.assert_allclose(captured[curve], eager[curve], rtol=0.05)


def test_a_narrow_strided_convolution_gets_the_gradient_of_double_precision(phantoms):
    torch.manual_seed(0)
    network = build_network(ModelSettings("speck", "random"), len(phantoms.classes), phantoms.preprocessing.size)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(layer.weight)
    exact, images = copy.deepcopy(network).double(), 255 * torch.rand(32, 3, 64, 64)
    loop = _Loop(phantoms, network, FlipCrop(), TrainSettings(mixed_precision=False), "cpu", frozen=False)
    loop._logits(images).square().sum().backward()
    exact(images.double()).square().sum().backward()
    found, expected = (net.body.layer2[0].downsample[0].weight.grad for net in (network, exact))
    assert (found - expected).norm() < 0.02 * expected.norm()
