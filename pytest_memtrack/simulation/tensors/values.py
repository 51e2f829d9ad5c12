"""Follows the values of small tensors, so that code which branches on them does what it does for real.

Masks, positions, step counts, loss scales and device meshes are all built from constants. They are computed
on the CPU beside the fake op. A comparison of unknown data gives a guess: see `stand_in`.
Everything here runs with the fake mode off.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor

from ...torchlib.ops import Args, Kwargs, Op, map_tensors, tensors_in
from .backing import Certainty, Routing, backing

MAX_INTEGERS = 2**20
MAX_FLOATS = 2**10
CPU = torch.device("cpu")

_OVERWRITES = frozenset({"copy_", "fill_", "zero_", "random_"})
# What data loaders and layer dropping draw on the CPU.
_DRAWS = frozenset({"random_", "randint", "randperm", "rand"})
_UNINITIALIZED = frozenset({"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"})
_KEEPS_UNIFORM = frozenset({"any", "all", "max", "min", "amax", "amin", "_to_copy", "clone"})
_GUESSABLE = _KEEPS_UNIFORM | {"sum", "cat", "stack", "isin"}
_CHOOSES = frozenset({"topk", "argmax", "argmin", "max", "min", "sort"})
_MATCHES = {"eq": False, "isin": False, "ne": True}


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


def is_small(tensor: Tensor) -> bool:
    fake = isinstance(tensor, FakeTensor)
    count = tensor.untyped_storage().nbytes() // tensor.element_size() if fake else tensor.numel()
    return count <= (MAX_FLOATS if is_float(tensor) else MAX_INTEGERS) and tensor.device.type != "meta"


def certainty(tensor: Tensor) -> Certainty:
    if isinstance(tensor, FakeTensor):
        return backing(tensor).certainty
    return Certainty.EXACT if is_small(tensor) else Certainty.UNKNOWN


def stand_in(tensor: Tensor) -> Tensor:
    """A real tensor with its values or, where they are unknown, with the placeholder: 1, or False."""
    if not isinstance(tensor, FakeTensor):
        return tensor.detach()
    record = backing(tensor)
    if record.values is not None:
        view = torch.empty(0, dtype=tensor.dtype, device=CPU)
        return view.set_(record.values, tensor.storage_offset(), tensor.shape, tensor.stride())
    fill = record.fill if record.fill is not None else tensor.dtype is not torch.bool
    return torch.full((), fill, dtype=tensor.dtype, device=CPU).expand(tensor.shape)


def remember(tensor: Tensor, values: Tensor, level: Certainty) -> None:
    """Give a fake tensor values. Whatever else is in its storage must already have some."""
    record = backing(tensor)
    if record.values is None:
        size = tensor.untyped_storage().nbytes()
        if not is_small(tensor) or tensor.numel() * tensor.element_size() != size:
            return record.forget()
        # Not UntypedStorage(size), which a tracker would count.
        record.values, record.fill = torch.empty(size, dtype=torch.uint8, device=CPU).untyped_storage(), None
    elif tensor.numel() * tensor.element_size() < record.values.nbytes():
        level = min(level, record.certainty)
    stand_in(tensor).copy_(values)
    record.certainty = level


def evaluate(op: Op, args: Args, kwargs: Kwargs, convert: Any = stand_in) -> Any:
    if "device" in kwargs:
        kwargs = {**kwargs, "device": CPU}
    return op.func(*map_tensors(convert, args), **map_tensors(convert, kwargs))


def follow(op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor], result: Any) -> None:
    """Bring values up to date after an op that is not a view."""
    written = op.written(args, kwargs) if op.writes else []
    outputs = written or tensors_in(result)
    if op.name == "_amp_foreach_non_finite_check_and_unscale_":
        written = outputs = list(args[0])  # No gradient overflows, so `found_inf` stays as it is.
    if op.reshapes_argument or not outputs:
        return
    if not isinstance(outputs[0], FakeTensor):
        # A real tensor belongs to a wider-scoped fixture and stays as it is, unless the simulation made it.
        if "writable" in vars(outputs[0].untyped_storage()):
            evaluate(op, args, kwargs)
        return
    if inputs and isinstance(inputs[0], FakeTensor) and not op.writes and not is_float(outputs[-1]):
        backing(outputs[-1]).routing = _routing(op, inputs)
    try:
        if op.aten and _compute(op, args, kwargs, inputs, outputs):
            return
    except (RuntimeError, IndexError):
        pass  # No CPU kernel for this dtype, or a placeholder that the op refuses.
    for tensor in written:
        if isinstance(tensor, FakeTensor):
            backing(tensor).forget()


def _routing(op: Op, inputs: Sequence[Tensor]) -> Routing:
    source = inputs[0]
    if is_float(source):
        return Routing.CHOICES if op.name in _CHOOSES and not certainty(source) else Routing.NONE
    before = backing(source).routing
    if before is Routing.CHOICES and op.name == "eq" and all(other.dim() == 0 for other in inputs[1:]):
        return Routing.MATCHES
    if before >= Routing.MATCHES and op.name in ("any", "sum") and source.numel() > 1:
        return Routing.TAKEN
    kept = op.name in ("clone", "_to_copy") or (before is Routing.TAKEN and op.pointwise)
    return before if kept else Routing.NONE


def _compute(op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor], outputs: list[Tensor]) -> bool:
    if op.name in _UNINITIALIZED:
        if not is_float(outputs[0]) and is_small(outputs[0]):  # Any contents will do.
            remember(outputs[0], torch.zeros((), device=CPU), Certainty.SAMPLED)
        return True
    unread = op.name in _OVERWRITES or op.name.endswith("_like") or op.name.startswith("new_")
    level = Certainty.EXACT
    for tensor in inputs[unread:]:
        if not (level := min(level, certainty(tensor))):
            break
    if op.random:
        floats = is_float(outputs[0]) and outputs[0].numel() > 1
        if op.name not in _DRAWS or floats or outputs[0].device != CPU:
            return False
        level = min(level, Certainty.SAMPLED)
    if level <= Certainty.GUESSED:
        return not is_float(outputs[0]) and _guess(op, args, kwargs, inputs, outputs, level)
    return _store(op, args, kwargs, outputs, level)


def _store(op: Op, args: Args, kwargs: Kwargs, outputs: list[Tensor], level: Certainty) -> bool:
    if not all(is_small(tensor) and isinstance(tensor, FakeTensor) for tensor in outputs):
        return False
    copies = {id(tensor): stand_in(tensor).clone() for tensor in outputs} if op.writes else {}
    result = evaluate(op, args, kwargs, lambda t: copies[id(t)] if id(t) in copies else stand_in(t))
    results = [copies[id(tensor)] for tensor in outputs] if op.writes else tensors_in(result)
    for tensor, values in zip(outputs, results, strict=False):
        remember(tensor, values, level)
    return True


def _guess(
    op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor], outputs: list[Tensor], level: Certainty
) -> bool:
    """A truth value from unknown data, or an integer from such truth values."""
    output = outputs[0]
    if len(outputs) > 1 or not (op.pointwise or op.name in _GUESSABLE) or not isinstance(output, FakeTensor):
        return False
    if level is Certainty.UNKNOWN and output.dtype is not torch.bool:
        return False
    if op.name in _MATCHES and any(not is_float(t) and not certainty(t) for t in inputs):
        # Unknown integers equal nothing: no generated token ends a sequence, and no label is padding.
        fill = _MATCHES[op.name]
    elif op.writes or any(
        certainty(t) and (not isinstance(t, FakeTensor) or backing(t).fill is None) for t in inputs
    ):
        return all(t.numel() <= MAX_INTEGERS for t in inputs) and _store(
            op, args, kwargs, outputs, Certainty.GUESSED
        )
    elif op.pointwise or op.name in _KEEPS_UNIFORM:
        if not output.numel() or not all(t.numel() for t in inputs):
            return False
        fill = evaluate(op, args, kwargs, lambda t: stand_in(t)[(slice(1),) * t.dim()]).item()
    else:
        return all(t.numel() <= MAX_INTEGERS for t in inputs) and _store(
            op, args, kwargs, outputs, Certainty.GUESSED
        )
    if op.writes:
        return False
    record = backing(output)
    record.fill, record.certainty = fill, Certainty.GUESSED
    return True
