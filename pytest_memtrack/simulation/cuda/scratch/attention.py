"""The scratch of the fused attention kernels' backward passes, which sum the query's gradient in float32."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...gpu.settings import round_up
from ...state import Current
from .sizes import Scratch, copy_unless_contiguous, dense_bytes

FLOAT = 4
FLASH_TILE = 128


def flash(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, output: Tensor, *others: Any, **options: Any
) -> Scratch:
    batch, heads, tokens, _ = query.shape
    copies = [_copy_unless_by_token(gradient), _copy_unless_by_token(output)]
    return _flash(copies, batch, heads, batch * round_up(tokens, FLASH_TILE), key, key.size(1))


def flash_by_token(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, output: Tensor, *others: Any, **options: Any
) -> Scratch:
    """The same kernel on (batch, tokens, heads, width), or on packed sequences with no batch dimension."""
    if query.dim() == 4:
        batch, rows = query.size(0), query.size(0) * round_up(query.size(1), FLASH_TILE)
    else:
        batch = others[1].numel() - 1  # From the sequences' offsets.
        rows = query.size(0) + FLASH_TILE * batch
    copies = [copy_unless_contiguous(gradient), copy_unless_contiguous(output)]
    return _flash(copies, batch, query.size(-2), rows, key, key.size(-2))


def _flash(copies: list[int], batch: int, heads: int, rows: int, key: Tensor, key_heads: int) -> Scratch:
    if not rows or not heads:
        return Scratch()
    sums = FLOAT * rows * heads * round_up(key.size(-1), 32)
    if (
        torch.are_deterministic_algorithms_enabled()
        and not torch.is_deterministic_algorithms_warn_only_enabled()
    ):
        sums *= -(-Current.run.gpu.sms // (batch * heads))  # A copy for each thread block that shares a head.
    ungrouped = _for_every_head(key, heads, key_heads)
    return Scratch(before=copies, after=[FLOAT * rows * heads, sums, ungrouped, ungrouped])


def efficient(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, *others: Any, **options: Any
) -> Scratch:
    batch, heads, tokens, width = query.shape
    sums = FLOAT * batch * heads * round_up(tokens, 64) * round_up(width, 64)
    ungrouped = [_for_every_head(tensor, heads, tensor.size(1)) for tensor in (key, value)]
    return Scratch(
        before=[_copy_unless_by_token(gradient)],
        # In half precision the kernel finds each row's `(gradient * output).sum()` itself.
        passing=dense_bytes(gradient) if query.dtype is torch.float32 else 0,
        after=[*ungrouped, FLOAT * batch * heads * tokens, sums],
    )


def cudnn(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, *others: Any, **options: Any
) -> Scratch:
    if query.dim() != 4:
        return Scratch()
    batch, heads, tokens, width = query.shape
    ungrouped = sum(_for_every_head(tensor, heads, tensor.size(1)) for tensor in (key, value))
    return Scratch(after=[FLOAT * batch * heads * tokens * (width + 1) + ungrouped])  # One workspace.


def _for_every_head(tensor: Tensor, heads: int, own_heads: int) -> int:
    """With grouped heads, a key's or value's gradient is first worked out for each query head."""
    return dense_bytes(tensor) * heads // own_heads if 0 < own_heads < heads else 0


def _copy_unless_by_token(tensor: Tensor) -> int:
    """The kernels take (batch, tokens, heads, width), with no gaps."""
    sizes, strides, expected = tensor.shape, tensor.stride(), 1
    for dim in (3, 1, 2, 0):
        if sizes[dim] != 1 and strides[dim] != expected:
            return dense_bytes(tensor)
        expected *= sizes[dim]
    return 0
