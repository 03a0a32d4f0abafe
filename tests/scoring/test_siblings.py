import numpy as np
import timm
import torch

from tests.metrics.corner import IMAGE, corner_model
from tests.stock import torch_predictor
from xaigate import Classifier, Lime
from xaigate.explainers.segments import grid_segments
from xaigate.models.randomise import randomised, stages_of
from xaigate.scoring.cpu import CpuRunner
from xaigate.scoring.siblings import merged


def test_stages_share_their_unchanged_layers_and_keep_their_own_answers(monkeypatch):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (8, 48, 48, 3), dtype=np.uint8)
    model = Classifier.from_torch(timm.create_model("test_resnet", num_classes=3), classes="abc", size=48, device="cpu")
    stages = list(stages_of(model.network))
    networks = [randomised(model.network, stages[-depth:], images, seed=0) for depth in (1, 2, 3)]
    models = [model.with_network(network, images) for network in networks]

    def convolutions(graph):
        return sum(node.op_type == "Conv" for node in graph.graph.node)

    assert convolutions(model.graph) < convolutions(merged([m.graph for m in models])) < 2 * convolutions(model.graph)

    jobs, score = [], CpuRunner.perturbed_logits
    monkeypatch.setattr(CpuRunner, "perturbed_logits", lambda *call: jobs.append(call) or score(*call))
    regions, keep = grid_segments(images[0], 9), rng.random((20, 9)) < 0.5
    for sibling, network in zip(Classifier.together(models), networks, strict=True):
        for image in images[:2]:
            expected = torch_predictor(network.body)(np.where(keep[:, regions, None], image, images[2]))
            np.testing.assert_allclose(sibling.score(image, images[2], regions, keep), expected, atol=1e-4)
    assert len(jobs) == 2


def test_another_class_of_the_same_image_costs_no_model_call(monkeypatch):
    jobs, score = [], CpuRunner.perturbed_logits
    monkeypatch.setattr(CpuRunner, "perturbed_logits", lambda *call: jobs.append(call) or score(*call))
    model, lime = corner_model.__wrapped__(), Lime(200, segmenter="grid", segments=16, fill="constant")
    lit, dark = (lime.explain(model, IMAGE, target).weights for target in ("lit", "dark"))
    np.testing.assert_allclose(lit, -dark, atol=1e-6)
    assert len(jobs) == 1
    assert lime.explain(model, 255 - IMAGE, "lit").weights[0] != lit[0]
