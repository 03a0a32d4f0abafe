"""ONNX operators as torch calls on half-precision, channels-last tensors, for the fused backend."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from xaigate.scoring.nodes import affine, attributes

Operation = Callable[..., Tensor]


class Unsupported(Exception):
    """The graph has something that only ONNX Runtime can run."""


@dataclass
class Convolution:
    """A Conv node with the neighbours that it absorbs."""

    node: onnx.NodeProto
    norm_before: onnx.NodeProto | None = None  # a BatchNormalization followed by a Relu
    norm_after: onnx.NodeProto | None = None
    residual: str | None = None
    relu: bool = False

    def is_pointwise(self, weights: Mapping[str, Tensor]) -> bool:
        plain = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}
        return weights[self.node.input[1]].shape[2:] == (1, 1) and _geometry(self.node) == plain

    def operation(self, weights: Mapping[str, Tensor]) -> Operation:
        weight = weights[self.node.input[1]]
        bias = weights[self.node.input[2]] if self.node.input[2:] else None
        if self.norm_after:
            scale, shift = affine(self.norm_after, weights)
            weight, bias = weight * scale.view(-1, 1, 1, 1), shift if bias is None else bias * scale + shift
        if bias is None and (self.relu or self.is_pointwise(weights)):
            bias = weight.new_zeros(len(weight))
        if self.is_pointwise(weights):
            from xaigate.scoring.pointwise import pointwise

            assert bias is not None
            norm = torch.stack(affine(self.norm_before, weights)) if self.norm_before else None
            matrix = weight.flatten(1).T.half().contiguous()
            return partial(pointwise, weight=matrix, bias=bias, norm=norm, relu=self.relu)
        bias = None if bias is None else bias.half()
        return partial(_convolve, weight=_packed(weight), bias=bias, relu=self.relu, geometry=_geometry(self.node))


def plain_operation(node: onnx.NodeProto) -> Operation:
    given = attributes(node)
    simple: dict[str, Operation] = {
        "Add": torch.add,
        "Sub": torch.sub,
        "Mul": torch.mul,
        "Div": torch.div,
        "Relu": torch.relu,
        "Sigmoid": torch.sigmoid,
        "Identity": lambda x: x,
        "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True, dtype=torch.float32),
    }
    if node.op_type in simple:
        return simple[node.op_type]
    if node.op_type == "Flatten" and given.get("axis", 1) == 1:
        return partial(torch.flatten, start_dim=1)
    if node.op_type == "BatchNormalization":
        return lambda x, gain, bias, mean, var: functional.batch_norm(
            x, mean, var, gain, bias, eps=given.get("epsilon", 1e-5)
        )
    if node.op_type == "Gemm" and (given.get("alpha", 1), given.get("beta", 1), given.get("transA", 0)) == (1, 1, 0):
        return lambda x, w, *bias: functional.linear(x.float(), w if given.get("transB") else w.T, *bias)
    if node.op_type in ("MaxPool", "AveragePool") and len(node.output) == 1:
        geometry = _geometry(node)
        window = given["kernel_shape"], geometry["stride"], geometry["padding"]
        ceil, padded = bool(given.get("ceil_mode")), bool(given.get("count_include_pad"))
        if node.op_type == "MaxPool":
            return lambda x: functional.max_pool2d(x, *window, geometry["dilation"], ceil)
        return lambda x: functional.avg_pool2d(x, *window, ceil, padded)
    raise Unsupported(f"it has a {node.op_type} node")


def _geometry(node: onnx.NodeProto) -> dict[str, Any]:
    given = attributes(node)
    pads = given.get("pads", [0] * 4)
    if given.get("auto_pad", b"NOTSET") != b"NOTSET" or pads[:2] != pads[2:]:
        raise Unsupported(f"it has a {node.op_type} node with uneven padding")
    return {
        "stride": given.get("strides", [1, 1]),
        "padding": pads[:2],
        "dilation": given.get("dilations", [1, 1]),
        "groups": given.get("group", 1),
    }


def _packed(x: Tensor) -> Tensor:
    return x.to(torch.float16, memory_format=torch.channels_last).contiguous(memory_format=torch.channels_last)


def _convolve(
    x: Tensor, residual: Tensor | None = None, *, weight: Tensor, bias: Tensor | None, relu: bool, geometry: dict
) -> Tensor:
    x = _packed(x)
    if relu and x.is_cuda and residual is None:
        return torch.cudnn_convolution_relu(x, weight, bias, **geometry)
    if relu and x.is_cuda and residual is not None:
        return torch.cudnn_convolution_add_relu(x, weight, _packed(residual), 1, bias, **geometry)
    out = functional.conv2d(x, weight, bias, **geometry)
    if residual is not None:
        out += residual
    return out.relu_() if relu else out
