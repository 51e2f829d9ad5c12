"""Where torch's fake results differ from those of its real kernels, or are missing."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...torchlib.ops import Args, Op
from ..cuda import recurrent
from .shape_cache import New


def _elements_of_first(x: Tensor, *others: Any) -> int:
    return x.numel()


def _elements_of_both(x: Tensor, target: Tensor, *others: Any) -> int:
    return math.prod(torch.broadcast_shapes(x.shape, target.shape))


# On every device, these ops make their first result with so many elements and then resize it. A resize never
# gives memory back, so a scalar loss that is kept holds a whole batch's storage.
_MADE_WITH: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("mse_loss", "smooth_l1_loss"), _elements_of_both),
    **dict.fromkeys(("binary_cross_entropy", "soft_margin_loss", "col2im", "im2col"), _elements_of_first),
}


def adjust(op: Op, args: Args, results: list[New]) -> None:
    if results and op.name in _MADE_WITH:
        results[0].least_storage = _MADE_WITH[op.name](*args) * results[0].dtype.itemsize
    if op.name == "_scaled_dot_product_efficient_attention" and results and results[0].device.type == "cuda":
        for seed in results[2:]:
            seed.device = torch.device("cpu")


def _gru_cell(
    input_gates: Tensor, hidden_gates: Tensor, hidden: Tensor, *biases: Any
) -> tuple[Tensor, Tensor]:
    return hidden.new_empty(hidden.shape), hidden.new_empty(len(hidden), 5 * hidden.size(1))


def _gru_cell_backward(gradient: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    batch, width = gradient.shape
    gates = [workspace.new_empty(batch, 3 * width) for _ in range(2)]
    biases = [workspace.new_empty(3 * width) if has_bias else None for _ in range(2)]
    return (*gates, gradient.new_empty(batch, width), *biases)


def _channel_statistics(x: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(x.dtype, torch.float32)
    return x.new_empty(x.size(1), dtype=dtype), x.new_empty(x.size(1), dtype=dtype)


def _channel_gradients(
    gradient: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor, *wanted: bool
) -> tuple[Tensor | None, ...]:
    parts = zip((mean, mean, weight, weight), (wanted[0], *wanted), strict=True)
    return tuple(like.new_empty(x.size(1)) if needed else None for like, needed in parts)


def _grouped_product(
    a: Tensor, b: Tensor, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> Tensor:
    groups = () if a.dim() != b.dim() else (len(offs if a.dim() == 2 else a),)
    return a.new_empty((*groups, a.size(-2), b.size(-1)), dtype=out_dtype or a.dtype)


def _ctc_loss(
    scores: Tensor, targets: Tensor, input_lengths: Any, lengths: Any, *others: Any
) -> tuple[Tensor, Tensor]:
    longest = max(lengths, default=0)
    steps, batch = scores.shape[:2]
    return scores.new_empty(batch), scores.new_empty(batch, steps, 2 * longest + 1)


def _multi_head_attention(
    query: Tensor, key: Tensor, value: Tensor, width: int, heads: int, *others: Any
) -> tuple[Tensor, Tensor | None]:
    wants_weights, averaged = (*others[5:7], True, True)[:2]
    batch, tokens, _ = query.shape
    shape = (batch, tokens, tokens) if averaged else (batch, heads, tokens, tokens)
    return query.new_empty(query.shape), query.new_empty(shape) if wants_weights else None


# Ops that torch has no fake version of, or one that refuses what the real kernel takes.
SHAPES: dict[str, Callable[..., Any]] = {
    "_grouped_mm": _grouped_product,
    "_ctc_loss": _ctc_loss,
    "_ctc_loss_backward": lambda gradient, scores, *others: torch.empty_like(scores),
    "batch_norm_stats": _channel_statistics,
    "batch_norm_gather_stats_with_counts": _channel_statistics,
    "batch_norm_elemt": lambda x, *others: torch.empty_like(x),
    "batch_norm_backward_reduce": _channel_gradients,
    "batch_norm_backward_elemt": lambda gradient, x, *others: torch.empty_like(x),
    "_native_multi_head_attention": _multi_head_attention,
    "_transformer_encoder_layer_fwd": lambda x, *others: x.new_empty(x.shape),
    "_cudnn_rnn": recurrent.forward_shapes,
    "_cudnn_rnn_backward": recurrent.backward_shapes,
    "_thnn_fused_gru_cell": _gru_cell,
    "_thnn_fused_gru_cell_backward": _gru_cell_backward,
}
