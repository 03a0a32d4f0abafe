"""A 1×1 convolution with its neighbours, in one pass over memory. DenseNets spend most of their time around it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS, DEPTH = 128, 64


@triton.jit(do_not_specialize=["rows"])
def _kernel(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    residual: tl.tensor,
    out: tl.tensor,
    rows: int,
    inputs: int,
    outputs: int,
    x_stride: int,
    residual_stride: int,
    normalise: tl.constexpr,
    add: tl.constexpr,
    relu: tl.constexpr,
    block_rows: tl.constexpr,
    block_columns: tl.constexpr,
    block_depth: tl.constexpr,
) -> None:
    across = tl.cdiv(outputs, block_columns)
    row = (tl.program_id(0) // across).to(tl.int64) * block_rows + tl.arange(0, block_rows)[:, None]
    column = (tl.program_id(0) % across) * block_columns + tl.arange(0, block_columns)[None, :]
    total = tl.zeros((block_rows, block_columns), tl.float32)
    for start in range(0, inputs, block_depth):
        depth = start + tl.arange(0, block_depth)
        used = depth < inputs
        tile = tl.load(x + row * x_stride + depth[None, :], (row < rows) & used[None, :], 0.0)
        if normalise:
            wide = tile * tl.load(scale + depth, used, 0.0)[None, :] + tl.load(shift + depth, used, 0.0)[None, :]
            tile = tl.where(wide < 0, 0.0, wide).to(tl.float16)  # unlike maximum, lets an overflow's NaN through
        weights = tl.load(weight + depth[:, None] * outputs + column, used[:, None] & (column < outputs), 0.0)
        total = tl.dot(tile, weights, total)
    inside = (row < rows) & (column < outputs)
    total += tl.load(bias + column, column < outputs, 0.0)
    if add:
        total += tl.load(residual + row * residual_stride + column, inside, 0.0)
    if relu:
        total = tl.where(total < 0, 0.0, total)
    tl.store(out + row * outputs + column, total.to(tl.float16), inside)


def pointwise(
    x: Tensor, residual: Tensor | None = None, *, weight: Tensor, bias: Tensor, norm: Tensor | None, relu: bool
) -> Tensor:
    """relu(relu(x·norm[0] + norm[1]) @ weight + bias + residual), on N×C×H×W; `weight` is inputs×outputs.

    `x` may be the first channels of a wider channels-last buffer, and is then read in place.
    """
    (count, _, height, width), (inputs, outputs) = x.shape, weight.shape
    pixels = _by_pixel(x)
    added = pixels if residual is None else _by_pixel(residual)
    scale, shift = (bias, bias) if norm is None else norm
    out = pixels.new_empty(count, height, width, outputs)
    columns = 128 if outputs > 64 else 64
    _kernel[(triton.cdiv(len(pixels), ROWS) * triton.cdiv(outputs, columns),)](
        *(pixels, weight, bias, scale, shift, added, out),
        *(len(pixels), inputs, outputs, pixels.stride(0), added.stride(0)),
        *(norm is not None, residual is not None, relu, ROWS, columns, DEPTH),
        num_warps=8,
        num_stages=3,
    )
    return out.permute(0, 3, 1, 2)


def _by_pixel(x: Tensor) -> Tensor:
    rows = x.to(torch.float16).permute(0, 2, 3, 1).reshape(-1, x.shape[1])
    return rows if rows.stride(1) == 1 else rows.contiguous()
