"""Ops whose results have shapes that depend on values, such as `nonzero` and `x[mask]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...torchlib.ops import Args, Kwargs, Op, describe, map_tensors
from ..values import values
from ..values.backing import Certainty, Origin, backing
from ..values.caveats import Basis, Caveats, here
from ..values.deferred import Deferred
from ..values.lazy import Lazy, for_real
from ..values.placeholders import needs_data
from ..values.values import CPU
from .shape_cache import New


def run(mode: Any, op: Op, args: Args, kwargs: Kwargs, inputs: list[Tensor]) -> Any:
    if inputs and all(tensor.device.type == "meta" for tensor in inputs):
        with for_real():  # It fails in a real run too, which a program that is probing for shapes expects.
            args, kwargs = map_tensors(
                lambda t: torch.empty(t.shape, dtype=t.dtype, device="meta"), (args, kwargs)
            )
            return op.func(*args, **kwargs)
    if op.writes:
        raise needs_data(f"the shape that {op.name} gives depends on it", assumable=False)
    if op.name == "index":
        return _index(mode, op, args[0], args[1])
    if op.name == "masked_select":
        source, mask = args
        shape = torch.broadcast_shapes(source.shape, mask.shape)
        count = _kept(op, mask, source) * (math.prod(shape) // max(mask.numel(), 1))
        result = _new((count,), source.dtype, source.device)
        return _selected(result, op, args, kwargs, [source, mask], [mask])
    if op.name == "nonzero":
        result = _new((_kept(op, args[0]), args[0].dim()), torch.long, args[0].device)
        return _selected(result, op, args, kwargs, inputs, inputs)
    # Weights are added up, and change no shape.
    shaping = inputs[:1] if op.name == "bincount" else inputs
    if all(map(values.is_known, shaping)):
        return on_values(op, args, kwargs, inputs)
    # A router's choices need an assumption. Other counts are for a metric, such as a confusion matrix.
    if op.name == "bincount" and len(args) > 2 and args[2] and backing(args[0]).origin is not Origin.CHOICES:
        return _even_counts(*args)
    if op.name == "torchvision::nms" and Caveats.current.assume:
        count, result = len(args[0]), _new(args[0].shape[:1], torch.long, args[0].device)
        Caveats.current.rely_on(here())
        values.assign(result, Lazy(lambda: torch.arange(count, device=CPU)), Certainty.ASSUMED, here())
        return result
    raise needs_data(f"the shape that {op.name} gives depends on it")


def _even_counts(source: Tensor, weights: Tensor | None, length: int) -> Tensor:
    """A healthy run has no class beyond `minlength`."""
    if weights is not None:
        return _new((length,), torch.float if weights.dtype is torch.float else torch.double, source.device)
    result, (each, rest) = _new((length,), torch.long, source.device), divmod(source.numel(), length)
    values.assign(result, Lazy(lambda: each + (torch.arange(length, device=CPU) < rest)), Certainty.GUESSED)
    return result


def _new(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    stride = torch.empty(shape, device="meta").stride()
    return New(shape, stride, dtype, device).build(())


def _kept(op: Op, mask: Tensor, source: Tensor | None = None) -> int:
    """How many elements a mask keeps."""
    known = values.is_known(mask)
    if not known and Caveats.current.assume:
        Caveats.current.rely_on(here())
        return mask.numel()
    basis = values.basis([mask])
    if not known and basis < Basis.NO_MATCH:
        raise needs_data(f"the shape that {op.name} gives depends on it")
    if not known and backing(mask).contents is None:
        count = mask.numel() * bool(values.placeholder(mask))
    else:
        with for_real():
            count = int(values.stand_in(mask).count_nonzero())
    # "No token matches" may trim lists of tokens and lengths. To drop all activations would be to skip work.
    if basis is Basis.NO_MATCH and mask.numel() and not count and (source is None or values.is_float(source)):
        raise needs_data(f"the shape that {op.name} gives depends on it")
    Caveats.current.rely_on(values.grounds([mask]))
    if not known:
        Caveats.current.guessed(basis)
    return count


def _index(mode: Any, op: Op, source: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    """A mask stands for one list of positions in each of its dimensions."""
    masks = [each for each in indices if each is not None and each.dtype in (torch.bool, torch.uint8)]
    outline: list[Tensor | None] = []
    for index in indices:
        if index is None or not any(index is mask for mask in masks):
            outline.append(index)
            continue
        if index.shape != source.shape[len(outline) : len(outline) + index.dim()]:
            raise IndexError(
                f"The shape of the mask {list(index.shape)} does not match the shape of the indexed tensor "
                f"{list(source.shape)} at index {len(outline)}"
            )
        with for_real():
            outline += [values.uniform(0, torch.long, (_kept(op, index, source),))] * index.dim()
    result: Tensor = mode.run(describe(torch.ops.aten.index.Tensor), (source, outline), {})
    reads = [source, *(index for index in indices if index is not None)]
    return _selected(result, op, (source, indices), {}, reads, masks)


def _selected(
    result: Tensor, op: Op, args: Args, kwargs: Kwargs, reads: list[Tensor], masks: list[Tensor]
) -> Tensor:
    """Give `result` the op's values, with each unknown mask assumed to keep everything."""
    assumed = masks if Caveats.current.assume else []
    full = [any(each is mask for mask in assumed) and not values.is_known(each) for each in reads]
    levels = [
        Certainty.ASSUMED if is_full else values.certainty(t) for t, is_full in zip(reads, full, strict=True)
    ]
    call = Deferred(op, args, kwargs, reads)

    def select(*reals: Tensor) -> Tensor:
        pairs = zip(reals, full, strict=True)
        return call(*(values.uniform(1, t.dtype, t.shape) if is_full else t for t, is_full in pairs))[0]

    rests_on = values.grounds(reads) | (here() if any(full) else set())
    values.assign(
        result, values.later(select, reads) if min(levels) else Lazy.of(None), min(levels), rests_on
    )
    return result


def on_values(op: Op, args: Args, kwargs: Kwargs, inputs: list[Tensor]) -> Any:
    """Runs the op now, on the CPU."""
    level, rests_on = min(map(values.certainty, inputs), default=Certainty.EXACT), values.grounds(inputs)
    Caveats.current.rely_on(rests_on)

    def simulated(real: Tensor) -> Tensor:
        tensor = _new(real.shape, real.dtype, inputs[0].device if inputs else CPU)
        values.assign(tensor, Lazy.of(real), level, rests_on, any_size=True)
        return tensor

    with for_real():
        reals = values.evaluate(op, args, kwargs)
    return map_tensors(simulated, reals)
