"""Lets what torch said of an elementwise op on contiguous tensors hold for every size.

Batches of varied length bring new sizes at each step, and asking torch takes a millisecond for each op.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch._prims_common import make_contiguous_strides_for

from ...torchlib.fakes import is_plain_simulated
from ...torchlib.ops import Args, Kwargs, Op, map_tensors
from .shape_cache import New, signature

_COPIES = frozenset({"_to_copy", "clone"})
_TOTAL = torch.ops.aten.sum.default  # As in counting a batch's tokens.
_MOST_DIMENSIONS = 3  # With more, a contiguous tensor may count as channels-last too.


def kind_of(op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor]) -> object:
    """All that decides the result's dtype and device, if its shape follows from that of any argument."""
    if not (op.aten and (op.pointwise or op.name in _COPIES or op.func is _TOTAL)) or op.writes or not inputs:
        return None
    shape = inputs[0].shape if is_plain_simulated(inputs[0]) else ()
    if not 0 < len(shape) <= _MOST_DIMENSIONS or 0 in shape or "memory_format" in kwargs:
        return None
    if not all(is_plain_simulated(each) and each.shape == shape and each.is_contiguous() for each in inputs):
        return None
    outline = map_tensors(lambda tensor: (tensor.dtype, tensor.device), (*args, *kwargs.values()))
    return op, torch.get_default_dtype(), len(shape), tuple(kwargs), signature(outline, [], op.floats_matter)


def plan(op: Op, inputs: Sequence[Tensor], dtype: torch.dtype, device: torch.device) -> New:
    shape = torch.Size() if op.func is _TOTAL else inputs[0].shape
    return New(
        shape, inputs[0].stride() if op.name in _COPIES else make_contiguous_strides_for(shape), dtype, device
    )
