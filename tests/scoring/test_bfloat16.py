"""bf16 on the CPU, against fp32 and a network planted to fail in it."""

import copy
import multiprocessing
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from tests.explainers.test_parity import CLASSES, photograph
from tests.stock import lime_weights, relative_l2, torch_predictor
from xaigate import Classifier, KernelShap, Lime, Shap
from xaigate.data.settings import Preprocessing
from xaigate.models.graph import Signature, append_node
from xaigate.scoring import cpu
from xaigate.scoring.precision import TOLERANCE, output_error
from xaigate.scoring.sessions import Bfloat16, Exact, has_bfloat16

SIZE = 160
LIME = Lime(samples=600, estimator="classic")


def with_rounded_operands(graph, shape=None):
    """What a processor without bf16 can do: round the operands of its products."""
    rounded = onnx.ModelProto()
    rounded.CopyFrom(graph)
    del rounded.graph.node[:]
    for node in map(copy.deepcopy, graph.graph.node):
        if node.op_type in ("Conv", "Gemm", "MatMul", "BatchNormalization"):
            for place, name in enumerate(node.input[: 1 if node.op_type == "BatchNormalization" else 2]):
                half = append_node(rounded.graph, "Cast", name, to=onnx.TensorProto.BFLOAT16)
                node.input[place] = append_node(rounded.graph, "Cast", half, to=onnx.TensorProto.FLOAT)
        rounded.graph.node.append(node)
    return Exact(rounded)


@pytest.fixture(autouse=True)
def bfloat16(monkeypatch):
    if not has_bfloat16():
        monkeypatch.setattr(cpu, "has_bfloat16", lambda: True)
        monkeypatch.setattr(cpu, "Bfloat16", with_rounded_operands)


def network(offset=0.0):
    """Just large enough for bf16. An offset that is added and taken away again costs it digits."""
    torch.manual_seed(0)
    first, second = nn.Conv2d(3, 8, 5, 4, 2), nn.Conv2d(8, 8, 1)
    first.bias.data += offset
    second.bias.data -= offset * second.weight.data.sum(dim=(1, 2, 3))
    body = [first, nn.ReLU(), second, nn.Tanh(), nn.Flatten(), nn.Linear(12800, 400), nn.Tanh(), nn.Linear(400, 3)]
    return nn.Sequential(*body).eval()


def opened(net, **options):
    return Classifier.from_torch(net, classes=CLASSES, size=SIZE, device="cpu", **options)


@pytest.fixture(scope="module")
def model():
    return opened(network())


@pytest.fixture(scope="module")
def image():
    return photograph(SIZE)


def test_lime_earns_it_and_stays_near_the_stock_package(model, image):
    found = LIME.explain(model, image, 0, seed=1)
    assert (model.precision, model.backend) == ("bf16", "openvino")
    stock = lime_weights(torch_predictor(network()), image, 0, 1, LIME.samples)[0]
    assert 1e-4 < relative_l2(found.weights, stock) < TOLERANCE


def test_a_model_that_it_would_move_is_scored_exactly(image, monkeypatch):
    model, exact = opened(network(offset=100)), LIME.explain(opened(network(offset=100), precision="fp32"), image, 0)
    np.testing.assert_allclose(LIME.explain(model, image, 0).weights, exact.weights, atol=1e-6)
    assert model.precision == "fp32"
    monkeypatch.setattr(cpu, "TOLERANCE", np.inf)
    assert relative_l2(LIME.explain(opened(network(offset=100)), image, 0).weights, exact.weights) > TOLERANCE


@pytest.mark.parametrize("explainer", [Shap(600, width=600), KernelShap(samples=600), Lime(samples=300)])
def test_differences_of_single_calls_and_small_jobs_stay_in_fp32(model, image, explainer):
    model.expect(explainer.calls)
    explainer.explain(model, image, 0)
    assert (model.precision, model.backend) == ("fp32", "onnxruntime")


@pytest.mark.parametrize("option", [{"precision": "fp32"}, {"backend": "onnxruntime"}])
def test_it_can_be_declined(image, option):
    LIME.explain(model := opened(network(), **option), image, 0)
    assert (model.precision, model.backend) == ("fp32", "onnxruntime")


def test_an_answer_depends_on_no_earlier_job(model, image):
    for other in (image[::-1], image // 64):
        LIME.explain(model, np.ascontiguousarray(other), 0)
    assert np.array_equal(LIME.explain(model, image, 0).weights, LIME.explain(opened(network()), image, 0).weights)


def test_a_graph_that_openvino_refuses_is_scored_exactly(image, monkeypatch, capsys):
    def refuse(graph, shape):
        raise RuntimeError("no such operator")

    monkeypatch.setattr(cpu, "Bfloat16", refuse)
    LIME.explain(model := opened(network()), image, 0)
    assert model.precision == "fp32" and "no such operator" in capsys.readouterr().err


@pytest.mark.skipif(not has_bfloat16(), reason="the processor has no bf16")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_scores_in_fp32(model, image):
    expected = LIME.explain(opened(network(), precision="fp32"), image, 0, seed=8).weights
    LIME.explain(model, image, 0, seed=7)
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    context.Process(target=lambda: answers.put(LIME.explain(model, image, 0, seed=8).weights), daemon=True).start()
    assert np.array_equal(answers.get(timeout=30), expected)


def test_openvino_runs_the_graph(model, image):
    pytest.importorskip("openvino")
    pixels = np.stack([image, image // 2]).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    assert relative_l2(Bfloat16(model.graph, pixels.shape)(pixels), Exact(model.graph)(pixels)) < 0.1


def test_openvino_is_loaded_without_its_telemetry():
    probe = (
        "import sys; from xaigate.scoring.sessions import has_bfloat16; has_bfloat16(); "
        "print([name for name, module in sys.modules.items() if module and 'openvino_telemetry' in name])"
    )
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("confidence", [0, 15])
def test_the_error_is_the_planted_share_and_the_worst_model_counts(confidence):
    rng, signature = np.random.default_rng(0), Signature(tuple(CLASSES), Preprocessing(size=SIZE))
    exact = rng.normal(0, 0.3, (2000, 6)) + np.tile([confidence, 0, 0], 2)
    quick = exact + rng.normal(0, 0.3, exact.shape) * np.repeat([0.001, 0.05], 3)
    assert output_error(exact[:, :3], quick[:, :3], signature) == pytest.approx(0.001, rel=0.15)
    assert output_error(exact, quick, signature) == pytest.approx(0.05, rel=0.15)
    quick[3, 1] = np.nan
    assert not output_error(exact, quick, signature) < TOLERANCE
