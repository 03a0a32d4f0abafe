import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

from tests.ports import free_port
from xaigate.config.settings import load_settings
from xaigate.errors import BadInput, ServiceFailed
from xaigate.models.network import build_network
from xaigate.models.settings import ModelSettings
from xaigate.steps.train import train_inputs

NAME = "test_resnet.r160_in1k"


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path):
    hub = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setattr(constants, "ENDPOINT", hub)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))


def save_weights(file):
    """Returns those of the first layer."""
    file.parent.mkdir(parents=True, exist_ok=True)
    network = timm.create_model(NAME)
    save_file(network.state_dict(), file)
    return next(network.parameters())


def first_layer(weights):
    return next(build_network(ModelSettings(NAME, str(weights)), classes=2, size=32).parameters())


@pytest.mark.parametrize("file", [f"{NAME}.safetensors", f"{NAME}/model.safetensors", "model.safetensors"])
def test_weights_come_from_a_folder_and_count_by_their_content(tmp_path, file):
    assert torch.equal(save_weights(tmp_path / file), first_layer(tmp_path))
    by_folder, by_file = (load_settings({"model": NAME, "model.weights": str(p)}) for p in (tmp_path, tmp_path / file))
    assert train_inputs(by_folder) == train_inputs(by_file)


def test_a_folder_without_them_says_how_to_fill_it(tmp_path):
    with pytest.raises(BadInput, match=f"hf download timm/{NAME} model.safetensors --local-dir {tmp_path / NAME}"):
        first_layer(tmp_path)


def test_cached_weights_need_no_hub(tmp_path):
    cached = tmp_path / f"cache/models--timm--{NAME}"
    saved = save_weights(cached / "snapshots" / ("0" * 40) / "model.safetensors")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("0" * 40)
    assert torch.equal(saved, first_layer("pretrained"))


def test_an_impossible_download_is_an_error_with_a_way_out():
    with pytest.raises(ServiceFailed, match=r"(?s)cannot be reached.*hf download.*model\.weights=weights"):
        first_layer("pretrained")
