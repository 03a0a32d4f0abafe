"""Transformers against torch, with and without a head that reads only the first token."""

import numpy as np
import pytest
import torch
from timm.models import VisionTransformer

from tests.stock import torch_predictor
from xaigate import Classifier
from xaigate.scoring.class_token import first_token_only


class OtherToken(VisionTransformer):
    def forward_head(self, tokens, pre_logits=False):
        return self.head(tokens[:, 1])


class FirstAndMean(VisionTransformer):
    def forward_head(self, tokens, pre_logits=False):
        return self.head(tokens[:, 0] + tokens.mean(dim=1))


@pytest.mark.parametrize(
    ("kind", "options", "narrowed"),
    [
        (VisionTransformer, {}, True),
        (VisionTransformer, {"init_values": 0.5}, True),
        (VisionTransformer, {"global_pool": "avg"}, False),
        (OtherToken, {}, False),
        (FirstAndMean, {}, False),
    ],
)
def test_only_unread_tokens_are_left_out(kind, options, narrowed):
    torch.manual_seed(0)
    net = kind(32, 8, num_classes=3, embed_dim=16, depth=2, num_heads=2, **options).eval()
    for weight in net.parameters():
        weight.data.normal_(0, 0.3)
    model = Classifier.from_torch(net, classes=["a", "b", "c"], size=32, device="cpu")
    images = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), dtype=np.uint8)
    np.testing.assert_allclose(model.predict(images), torch_predictor(net)(images), atol=1e-5)
    assert (first_token_only(model.graph) is not model.graph) == narrowed
