"""Models written by hand for 64 px phantoms, so that what each one looks at is known."""

import torch
from torch import nn

from xaigate.data.settings import Preprocessing
from xaigate.models.bundle import Bundle, TrainedOn
from xaigate.models.export import export
from xaigate.models.graph import Signature
from xaigate.models.network import Network

CORNER, CENTRE = (0.0, 0.18), (0.18, 0.9)
EXPLAINING = ["sanity", "faithfulness", "localisation"]
PROBES = ["organ_hidden", "lesion_hidden"]


class Brightest(nn.Module):
    """Names the second class when the brightest patch of a square window exceeds `level`."""

    def __init__(self, window, level, gain):
        super().__init__()
        self.window, self.level, self.gain = window, level, gain
        self.blur = nn.Conv2d(3, 1, 5, padding=2, bias=False)
        nn.init.constant_(self.blur.weight, 1 / 75)

    def forward(self, images):
        part = self.blur(images)[:, :, self.window, self.window]
        logit = self.gain * (part.amax(dim=(2, 3)) - self.level)
        return torch.cat([-logit, logit], dim=1)


def write_planted(
    folder, data, *, window=CENTRE, level=0.66, gain=20.0, classes=None, size=64, imported=False, threshold=None
):
    """By default an honest model: tissue is darker than 0.66, and lesions are brighter."""
    body = Brightest(slice(*(round(share * size) for share in window)), level, gain)
    signature = Signature(tuple(classes or data.classes), Preprocessing(size), threshold=threshold)
    bundle = Bundle(folder, signature, None, None if imported else TrainedOn(data.name, data.digest))
    bundle.write_graph(export(Network(body, (0, 0, 0), (1, 1, 1)), size))
    return folder
