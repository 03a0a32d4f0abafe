"""Small ONNX files as other tools write them."""

import warnings

import torch
from torch import nn


def small_net(channels=3, outputs=2):
    torch.manual_seed(0)
    layers = []
    for before, after in ((channels, 8), (8, 8), (8, 16)):
        layers += [nn.Conv2d(before, after, 3, 2), nn.BatchNorm2d(after, momentum=1.0), nn.ReLU()]
    net = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, outputs))
    net(torch.rand(8, channels, 32, 32))
    return net.eval()


class Wrapped(nn.Module):
    def __init__(self, net, before=None, after=None):
        super().__init__()
        self.net, self.before, self.after = net, before, after
        self.eval()

    def forward(self, images):
        scores = self.net(self.before(images) if self.before else images)
        return self.after(scores) if self.after else scores


def from_nhwc(images):
    return images.permute(0, 3, 1, 2)


def write_onnx(path, net, example, free=(0,), **options):
    """`free` lists the input's axes of any length."""
    axes = {"image": {axis: f"free{axis}" for axis in free}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(net, (example,), path, dynamo=False, input_names=["image"], dynamic_axes=axes, **options)
    return path
