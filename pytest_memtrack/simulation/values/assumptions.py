"""`assume=`: made-up choices and masks, where the real ones depend on data that a simulation lacks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ...torchlib import c10d
from ...torchlib.fakes import is_fake
from ...torchlib.ops import Args, Kwargs, Op
from . import values
from .backing import Certainty, Origin, backing
from .caveats import Caveats, here
from .deferred import Deferred
from .lazy import Lazy
from .values import CPU

_CHOOSES = frozenset({"topk", "argmax", "argmin", "max", "min", "sort", "multinomial"})
_COUNTS = frozenset({"sum", "cumsum", "count_nonzero", "any", "all", "_to_copy"})
# Made-up indices are offset by the golden ratio, so that they avoid end-of-text tokens. Those lie at a
# vocabulary's ends, which beam search puts at simple fractions of its range by joining several vocabularies.
_OFFSET = (5**0.5 - 1) / 2
_MAX_EXPERTS = 1024  # A choice among more scores than this is taken for sampling, not expert routing.
_ROWS_PER_EXPERT = 4


def follow(op: Op, args: Args, kwargs: Kwargs, reads: Sequence[Tensor], outputs: list[Tensor]) -> bool:
    """For an op that reads a guess or unknown data, or is random. False if nothing is assumed of it."""
    output = outputs[-1]
    if not output.numel() or not values.is_small(output):
        return False
    if op.name == "randperm":
        # A mask and its opposite both keep everything, so samples of the two would overlap, and be too few.
        # Each shuffle therefore starts elsewhere.
        caveats, count = Caveats.current, output.numel()
        start, caveats.shuffles = int(caveats.shuffles * _OFFSET * count), caveats.shuffles + 1
        assumed = Lazy(lambda: (torch.arange(count, device=CPU) + start) % count)
    elif op.name in _CHOOSES and (len(outputs) > 1 or op.name not in ("max", "min")):
        assumed = _choices(op, args, kwargs, output)
        if len(outputs) > 1:
            backing(outputs[0]).forget()
    elif (
        op.name in _COUNTS
        and _is_open(reads[0])
        and (op.name != "_to_copy" or output.dtype is not torch.bool)
    ):
        assumed = _on_masks(op, args, kwargs, reads[:1], [True])
    elif op.name in ("cat", "stack") and all(map(_is_open, reads)):
        # Side by side, a mask and its opposite keep each element once.
        assumed = _on_masks(
            op, args, kwargs, reads, [backing(t).origin is not Origin.OPPOSITE for t in reads]
        )
    else:
        return False
    values.assign(output, assumed, Certainty.ASSUMED, here())
    return True


def _is_open(mask: Tensor) -> bool:
    """A mask that is no check of the run's health, as `isnan` is."""
    if mask.dtype is not torch.bool or mask.numel() < 2 or not is_fake(mask):
        return False
    return backing(mask).origin in (Origin.THRESHOLD, Origin.OPPOSITE) or not values.certainty(mask)


def _on_masks(op: Op, args: Args, kwargs: Kwargs, masks: Sequence[Tensor], fills: list[bool]) -> Lazy:
    call, shapes = Deferred(op, args, kwargs, masks), [mask.shape for mask in masks]
    return Lazy(lambda: call(*map(values.uniform, fills, [torch.bool] * len(fills), shapes))[0])


def routing(op: Op, args: Args, kwargs: Kwargs, indices: Tensor) -> tuple[Lazy, bool] | None:
    """Made-up choices, if the op could be a router's, and whether there are enough for every expert."""
    if (
        op.name not in _CHOOSES
        or not indices.dim()
        or values.is_float(indices)
        or not values.is_float(args[0])
    ):
        return None
    dim, choices = _among(op, args, kwargs)
    if not indices.numel() or not values.is_small(indices) or choices > _MAX_EXPERTS:
        return None
    if op.name not in ("topk", "multinomial") or indices.shape[dim] < 2:
        # One choice in a row could as well be the next token, but generation has no gradients and few rows.
        rows = args[0].numel() // choices
        if rows < (2 if args[0].requires_grad else _ROWS_PER_EXPERT * choices):
            return None
    return _choices(op, args, kwargs, indices), indices.numel() >= choices


def _among(op: Op, args: Args, kwargs: Kwargs) -> tuple[Any, int]:
    """The dimension that holds the choices, and how many there are."""
    scores = args[0]
    dim = c10d.bound_arguments(op.func, args, kwargs).get("dim", None if op.name.startswith("arg") else -1)
    return dim, scores.numel() if dim is None or not scores.dim() else scores.size(dim)


def _choices(op: Op, args: Args, kwargs: Kwargs, indices: Tensor) -> Lazy:
    dim, choices = _among(op, args, kwargs)
    several = op.name in ("topk", "sort", "multinomial") and indices.dim() > 0
    each = int(indices.shape[dim]) if several else 1
    if Caveats.current.assume == "worst":
        rows = partial(_same, choices, _first_of_worst(choices), op.name == "multinomial" and each > choices)
    else:
        rows = partial(_spread, choices)
    shape, count = list(indices.shape), indices.numel()
    if not several:
        return Lazy(lambda: rows(count, 1).view(shape))
    del shape[dim]
    return Lazy(lambda: rows(count // each, each).view(*shape, each).movedim(-1, dim))


def _spread(choices: int, rows: int, each: int) -> Tensor:
    """No choice is made twice until all have been made."""
    turns = torch.arange(rows * each, device=CPU).view(rows, each)
    if each == choices:  # A sort, of which the program may keep the first few.
        return (turns + torch.arange(rows, device=CPU)[:, None]) % choices
    if rows * each >= choices:
        return turns % choices
    return ((turns.double() + _OFFSET) * choices / (rows * each)).long()


def _same(choices: int, first: int, repeats: bool, rows: int, each: int) -> Tensor:
    return ((torch.arange(each, device=CPU) * (not repeats) + first) % choices).repeat(rows, 1)


def _first_of_worst(choices: int) -> int:
    """This rank's first expert, if they are dealt out to consecutive ranks."""
    if (
        choices > _MAX_EXPERTS
        or not (dist.is_available() and dist.is_initialized())
        or dist.get_world_size() == 1
    ):
        return int(choices * _OFFSET)
    owners = min(dist.get_world_size(), choices)
    return dist.get_rank() % owners * choices // owners
