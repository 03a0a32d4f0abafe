import numpy as np
import pytest
import torch
import torchvision

from xaigate import Classifier
from xaigate.errors import Refused
from xaigate.models.network import Network, build_network
from xaigate.models.randomise import randomised, stages_of
from xaigate.models.settings import ModelSettings
from xaigate.steps.train import images_of


def test_densenets_stages_are_the_papers():
    stages = stages_of(build_network(ModelSettings("densenet121", "random"), classes=3, size=224))
    assert list(stages) == ["stem", "block1", "block2", "block3", "block4", "head"]
    assert stages["stem"][0] == "body.features.conv0.weight"
    assert all(f"denseblock{number}" in stages[f"block{number}"][0] for number in range(1, 5))
    assert "classifier" in stages["head"][-1]


def test_every_weight_of_any_module_is_in_one_stage():
    network = Network(torchvision.models.squeezenet1_1(), (0, 0, 0), (1, 1, 1))
    staged = [name for names in stages_of(network).values() for name in names]
    assert staged == [name for name, _ in network.named_parameters()]


def test_only_destroyed_stages_change_and_the_graph_follows(classifier, phantoms):
    images = images_of(phantoms, phantoms.rows("train")[:16])
    before = classifier.network.state_dict()
    network = randomised(classifier.network, ["block3"], images, seed=0)
    for stage, names in stages_of(network).items():
        assert {torch.equal(before[name], network.state_dict()[name]) for name in names} == {stage != "block3"}
    assert torch.equal(before["body.bn1.running_mean"], network.state_dict()["body.bn1.running_mean"])
    swapped = classifier.with_network(network, images[:2]).predict(images)
    assert np.abs(swapped - classifier.predict(images)).max() > 0.1


def test_a_graph_that_differs_from_the_weights_is_refused(classifier, phantoms, bundle):
    images = images_of(phantoms, phantoms.rows("train")[:4])
    model = Classifier.load(bundle)
    model.network.load_state_dict(randomised(classifier.network, ["head"], images, seed=0).state_dict())
    with pytest.raises(Refused, match="disagree"):
        model.check_against_weights(images)
