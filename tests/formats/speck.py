"""Importing this gives timm `speck`, a ResNet whose weights take some kilobytes. The stored examples depend on it."""

from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from timm.models.resnet import BasicBlock, ResNet

default_cfgs = generate_default_cfgs({"speck.untrained": {}})


@register_model
def speck(pretrained=False, **options):
    shape = {"layers": (1, 1, 1, 1), "channels": (4, 4, 8, 8), "stem_width": 2, "stem_type": "deep"}
    return build_model_with_cfg(ResNet, "speck", pretrained, block=BasicBlock, **shape, **options)
