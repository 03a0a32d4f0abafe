"""From a file that another tool wrote to the gate's verdict, by the command line."""

from pathlib import Path

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from sklearn.metrics import balanced_accuracy_score

from tests.foreign import Wrapped, from_nhwc, small_net, write_onnx
from xaigate.config.settings import load_settings
from xaigate.steps.prepare import prepare
from xaigate.steps.train import images_of

SIZE = 32
CLASSES = "classes=[healthy,lesion]"
BRIEF = ["gate.images=4", "gate.most_images=4", "gate.sanity_images=4", "gate.sanity_samples=30"]
BRIEF += ["gate.explainer.samples=30", "gate.explainer.segments=9", "device=cpu"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    settings = load_settings({"data.size": SIZE, "data.phantoms.count": 120})
    return prepare(settings.data, tmp_path_factory.mktemp("workspace"), settings.expectations)


def split_evenly(net, head, inputs):
    """An untrained network gives every image one class, which any broken import would match."""
    with torch.no_grad():
        logits = net.eval()(inputs)
        margins = (logits[:, -1] - logits[:, 0] if logits.shape[1] > 1 else logits[:, 0]).sort().values
        head.bias[-1] -= margins[len(margins) // 2 - 1 :][:2].mean()
        return net(inputs)


def torchvision_resnet(unit):
    net = torchvision.models.resnet18(num_classes=2)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    predicted = split_evenly(net, net.fc, (unit - mean) / std).argmax(dim=1)
    torch.save({"epoch": 9, "state_dict": torch.nn.DataParallel(net).state_dict()}, "theirs.pth")
    return predicted, ["theirs.pth", "model=resnet18", "library=torchvision", f"size={SIZE}"]


def timm_vit(unit):
    net = timm.create_model("test_vit", num_classes=2, img_size=SIZE)
    predicted = split_evenly(net, net.head, 2 * unit - 1).argmax(dim=1)
    save_file(net.state_dict(), "theirs.safetensors")
    return predicted, ["theirs.safetensors", "model=test_vit", f"size={SIZE}", "normalise=symmetric"]


def grey_nhwc_onnx(unit):
    net = small_net(channels=1, outputs=1)
    predicted = split_evenly(net, net[-1], unit[:, :1])[:, 0] > 0
    write_onnx("theirs.onnx", Wrapped(net, from_nhwc, torch.sigmoid), torch.zeros(1, SIZE, SIZE, 1), free=())
    return predicted, ["theirs.onnx", "normalise=unit"]


@pytest.mark.parametrize("written", [torchvision_resnet, timm_vit, grey_nhwc_onnx])
def test_from_import_to_a_verdict(written, cli, data):
    torch.manual_seed(0)
    rows = data.rows("val")
    predicted, (file, *words) = written(torch.tensor(images_of(data, rows)).permute(0, 3, 1, 2) / 255)
    imported = cli("import", file, CLASSES, *words, "--json")
    assert imported.code == 0, imported.err
    assert imported.json["model"] == "models:/theirs/1"
    assert bool(imported.json["assumed"]) == (written is torchvision_resnet)

    judged = cli("promote", "models:/theirs/1", f"data.prepared={data.folder}", *BRIEF, "--json")
    checks = {check["name"]: check for check in judged.json["checks"]}
    assert (judged.code, judged.json["promoted"]) == (1, False)
    assert checks["accuracy"]["value"] == pytest.approx(balanced_accuracy_score(data.labels[rows], predicted))
    assert checks["onnx_parity"]["status"] == checks["outputs"]["status"] == "pass"
    assert checks["held_out"]["status"] == "inconclusive"
    assert all(checks[name]["value"] is not None for name in ("sanity", "faithfulness", "localisation"))


def test_a_graph_is_registered_once_evaluated_and_refused_gradients(cli, data):
    write_onnx("net.onnx", small_net(), torch.zeros(2, 3, SIZE, SIZE))
    first = cli("import", "net.onnx", CLASSES, f"size={SIZE}", "name=lungs", "--json").json
    again = cli("import", "net.onnx", CLASSES, "name=lungs")
    assert first["model"] == "models:/lungs/1" and "Model: models:/lungs/1" in again.out
    assert "Assumed: ImageNet normalisation" in again.out

    refused = cli("evaluate", first["model"], "explainer=grad_cam", "data.name=phantoms")
    assert refused.code == 2 and "needs the model's torch weights" in refused.err
    assert not Path("outputs/prepare").exists()
    assert "Give data.root=DIR" in cli("evaluate", first["model"]).err

    brief = ["evaluate.images=6", "sanity.images=6", "explainer=edges", "evaluate.metrics=[overlap]", "device=cpu"]
    assert cli("evaluate", first["model"], f"data.prepared={data.folder}", *brief, "--json").json["sanity"] == "fail"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.onnx", CLASSES], "There is no file"),
        (["net.h5", CLASSES], "Export any other model to ONNX"),
        (["net.h5", "clases=[a,b]"], "Did you mean 'classes'"),
        (["net.h5", CLASSES, "mean=0.5"], "mean= and std= together"),
    ],
)
def test_bad_input_leaves_nothing_behind(words, message, cli, project):
    Path("net.h5").touch()
    refused = cli("import", *words)
    assert refused.code == 2 and message in refused.err
    assert [path.name for path in project.iterdir()] == ["net.h5"]
