"""Cascading randomisation (Adebayo et al. 2018): destroy a network's weights one stage at a time."""

import copy
from collections.abc import Collection

import numpy as np
import torch
from timm.models import group_parameters
from torch.nn.modules.batchnorm import _BatchNorm

from xaigate.heap import reusing_memory
from xaigate.models.network import Network, as_batch
from xaigate.models.stages import in_stages, stage_seed


def stages_of(network: Network) -> dict[str, list[str]]:
    """Parameter names by stage, input first: the stem, up to four blocks, and the head."""
    body = network.body
    if hasattr(body, "group_matcher"):
        by_depth = group_parameters(body, body.group_matcher(coarse=True))  # type: ignore[operator]
        groups = [by_depth[depth] for depth in sorted(by_depth)]
    else:
        layers = ([name for name, _ in layer.named_parameters(path, False)] for path, layer in body.named_modules())
        groups = [names for names in layers if names]
    return in_stages([[f"body.{name}" for name in names] for names in groups])


@torch.no_grad()
def randomised(network: Network, destroyed: Collection[str], images: np.ndarray, seed: int) -> Network:
    """A copy with the `destroyed` stages redrawn. For one seed, a stage gets the same draw whatever else is destroyed.

    Unit-normal weights overflow, and stale BatchNorm statistics make the output constant. So each tensor is drawn
    at its own scale, and the statistics from the first destroyed stage on are measured again on `images`.
    """
    network = copy.deepcopy(network).eval()
    downstream: set[str] = set()
    for index, (stage, names) in enumerate(stages_of(network).items()):
        if stage in destroyed:
            generator = torch.Generator().manual_seed(stage_seed(seed, index))
            for name in names:
                tensor = network.get_parameter(name)
                tensor.normal_(0, float(tensor.square().mean().sqrt()), generator=generator)
        if stage in destroyed or downstream:
            downstream.update(name.rpartition(".")[0] for name in names)
    for name, layer in network.named_modules():
        if isinstance(layer, _BatchNorm) and name in downstream:
            layer.train().momentum = 1.0
    with reusing_memory("cpu"):
        network(as_batch(images))
    return network.eval()
