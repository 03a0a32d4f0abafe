"""An ABELE explanation beside its bare decode-and-classify calls.

python -m benchmarks.abele --size 224                                    untrained networks of the paper's shapes
python -m benchmarks.abele --model BUNDLE --autoencoder DIR --data DIR   trained ones, on a prepared set's test images
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import timm
import torch

import xaigate
from benchmarks.stopwatch import describe_machine, race
from tests.autoencoders import untrained
from xaigate.data.store import PreparedSet
from xaigate.models.autoencoder_settings import AutoencoderSettings
from xaigate.scoring.device import torch_device

BATCH = 250


@torch.no_grad()
def undecided_resnet(pictures: np.ndarray, device: str) -> xaigate.Classifier:
    """A random ResNet-50 whose seven classes all occur among such pictures, so that every search has work to do."""
    torch.manual_seed(0)
    net = timm.create_model("resnet50", num_classes=7, zero_init_last=False).eval()
    logits = net(torch.tensor(pictures).permute(0, 3, 1, 2) / 127.5 - 1)
    spread = logits.std(0) / 3
    net.fc.bias.sub_(logits.mean(0)).div_(spread)
    net.fc.weight /= spread[:, None]
    return xaigate.Classifier.from_torch(
        net, classes=list("abcdefg"), size=pictures.shape[1], mean=[0.5] * 3, std=[0.5] * 3, device=device
    )


def compare(explainer: xaigate.Abele, model: xaigate.Classifier, images: list[np.ndarray]) -> None:
    autoencoder, calls = xaigate.Autoencoder.load(explainer.autoencoder, device=model.device), {}
    points = np.random.default_rng(0).standard_normal((2 * explainer.calls, autoencoder.latent))

    def explain(index: int) -> None:
        with patch.object(model, "predict", wraps=model.predict) as predict:
            explainer.explain(model, images[index], seed=index)
        calls[index] = sum(len(call.args[0]) for call in predict.call_args_list)

    def bare(index: int) -> None:
        for start in range(0, calls[index], BATCH):
            model.predict(autoencoder.decode(points[start : min(start + BATCH, calls[index])], model.size))

    explain(0)
    bare(0)
    title = f"{explainer.samples:,} neighbours at {model.size} px, on {model.provider}"
    whole, least = race(title, {"ABELE": explain, "its bare calls": bare}, range(len(images))).values()
    print(f"  {np.median(list(calls.values())):,.0f} calls; the explanation takes {whole / least:.2f}× as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "autoencoder", "data"):
        parser.add_argument(f"--{name}", type=Path)
    for name, default in (("size", 56), ("samples", 1000), ("images", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--device", default="auto", type=torch_device)
    options = parser.parse_args()
    if len({path is None for path in (options.model, options.autoencoder, options.data)}) > 1:
        parser.error("--model, --autoencoder and --data go together")
    describe_machine(options.device)
    with tempfile.TemporaryDirectory() as scratch:
        if options.model:
            folder, data = str(options.autoencoder), PreparedSet(options.data)
            model = xaigate.Classifier.load(options.model, device=options.device)
            images = [data.image(row) for row in data.rows("test")[: options.images]]
        else:
            folder = untrained(Path(scratch) / "untrained", options.size, AutoencoderSettings().stages(options.size))
            pictures = xaigate.Autoencoder.load(folder).decode(np.random.default_rng(1).standard_normal((32, 256)))
            model, images = undecided_resnet(pictures, options.device), list(pictures[: options.images])
        compare(xaigate.Abele(folder, options.samples), model, images)


if __name__ == "__main__":
    main()
