"""Lets what torch said of a simple op on contiguous tensors hold for other sizes and offsets.

Batches of varied length and decoding bring new ones at each step, and asking torch takes a millisecond.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import make_contiguous_strides_for

from ...torchlib.fakes import is_plain_simulated
from ...torchlib.ops import Args, Kwargs, Op, map_tensors
from .shape_cache import signature

_aten = torch.ops.aten
_COPIES = frozenset({"_to_copy", "clone"})
_MOST_DIMENSIONS = 3  # With more, a contiguous tensor may count as channels-last too.


def guess(op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor]) -> tuple[object, Any, Any] | None:
    """All that decides the result's dtype and device, with its shape and strides if the op is that simple."""
    if not op.aten or op.writes or not inputs or not all(map(_is_simple, inputs)):
        return None
    if (shape := _shape(op, args, inputs)) is None:
        return None
    outline = map_tensors(lambda t: (t.dtype, t.device, t.dim()), (*args, *kwargs.values()))
    kind = (op, torch.get_default_dtype(), tuple(kwargs), signature(outline, [], op.floats_matter))
    keeps = op.name in _COPIES and kwargs.get("memory_format") in (None, torch.preserve_format)
    return kind, torch.Size(shape), inputs[0].stride() if keeps else make_contiguous_strides_for(shape)


def _is_simple(tensor: Tensor) -> bool:
    if not is_plain_simulated(tensor):
        return False
    return 0 < tensor.dim() <= _MOST_DIMENSIONS and tensor.numel() > 0 and tensor.is_contiguous()


def _shape(op: Op, args: Args, inputs: Sequence[Tensor]) -> tuple[int, ...] | None:
    first = inputs[0].shape
    if op.pointwise or op.name in _COPIES:
        return first if all(each.shape == first for each in inputs) else None
    if op.func is _aten.isin.Tensor_Tensor:
        return first
    if op.func is _aten.sum.default:
        return ()
    dim = args[1] if op.func is _aten.cat.default and len(args) > 1 else 0
    if op.func is _aten.cat.default and -len(first) <= dim < len(first):
        dim %= len(first)
        if len({(each.dim(), each.shape[:dim], each.shape[dim + 1 :]) for each in inputs}) == 1:
            return (*first[:dim], sum([each.shape[dim] for each in inputs]), *first[dim + 1 :])
    return None
