"""Remembers what an op returned for given shapes. A model repeats few calls very many times."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from ...torchlib.fakes import is_fake
from ..tensor import META, wrap
from ..values.backing import Backing, backing, succeed

_PLAIN = frozenset({int, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format})


def signature(values: Iterable[Any], tensors: list[Tensor], floats_matter: bool) -> tuple[Any, ...]:
    """All that can decide the shapes of a call's results. It also collects the tensors, in order.

    It is unhashable if an argument is of a kind that cannot be compared.
    """
    key: list[Any] = []
    for value in values:
        kind = type(value)
        if (kind is Tensor or kind is Parameter) and value._python_dispatch:  # Simulated.
            tensors.append(value)
            device = value.untyped_storage().simulated.device
            key.append((value.shape, value.stride(), value.storage_offset(), value.dtype, device))
        elif kind in _PLAIN:
            key.append(value)
        elif kind is list and _PLAIN.issuperset(map(type, value)):
            key.append(tuple(value))
        elif isinstance(value, Tensor):
            tensors.append(value)
            key.append((value.size(), value.stride(), value.storage_offset(), value.dtype, value.device))
        elif kind is list or kind is tuple:
            key.append(signature(value, tensors, floats_matter))
        elif kind is bool or (kind is float and floats_matter):
            key.append((kind, value))  # True and 1.0 both equal 1.
        else:
            key.append(kind if kind is float or isinstance(value, torch._C.Generator) else [])
    return tuple(key)


@dataclass(slots=True)
class New:
    shape: Sequence[int]
    stride: Sequence[int]
    dtype: torch.dtype
    device: torch.device
    least_storage: int = 0  # For a result that its kernel cuts down from a larger one.

    def build(self, inputs: Sequence[Tensor], replaces: Tensor | None = None) -> Tensor:
        meta = torch.empty_strided(self.shape, self.stride, dtype=self.dtype, device=META)
        if self.least_storage > meta.nbytes:
            torch._C.StorageBase.resize_(meta.untyped_storage(), self.least_storage)  # type: ignore[attr-defined]
        storage: Any = meta.untyped_storage()
        record = storage.simulated = Backing(self.device)
        tensor = wrap(meta, self.device)
        if replaces is None:
            record.hold(storage.nbytes())
        else:
            succeed(tensor, replaces)
            backing(tensor)
        return tensor


@dataclass(slots=True)
class View:
    of: int
    shape: Sequence[int]
    stride: Sequence[int]
    offset: int
    dtype: torch.dtype
    conjugate: bool
    negative: bool

    def build(self, inputs: Sequence[Tensor]) -> Tensor:
        base = inputs[self.of]
        if not is_fake(base):  # Only a collective gets here, which returns what it was given.
            return base
        if torch.is_inference_mode_enabled() and not base.is_inference():
            with torch.inference_mode(False), torch._C._DisableTorchDispatch():
                return self.build(inputs)
        storage = base.untyped_storage()
        size = storage.nbytes()
        meta = torch.empty(0, dtype=self.dtype, device=META)
        meta.set_(storage, self.offset, self.shape, self.stride)
        if storage.nbytes() != size:  # FSDP takes views of freed storage, which `set_` grows again.
            torch._C.StorageBase.resize_(storage, size)  # type: ignore[attr-defined]
        if self.conjugate or self.negative:
            torch._C._set_conj(meta, self.conjugate)
            torch._C._set_neg(meta, self.negative)
        return wrap(meta, backing(base).device)


@dataclass(slots=True)
class Same:
    of: int

    def build(self, inputs: Sequence[Tensor]) -> Tensor:
        return inputs[self.of]


@dataclass(slots=True)
class Several:
    kind: type
    parts: list[ResultPlan]

    def build(self, inputs: Sequence[Tensor]) -> Any:
        return self.kind([part.build(inputs) for part in self.parts])


@dataclass(slots=True)
class Constant:
    value: Any

    def build(self, inputs: Sequence[Tensor]) -> Any:
        return self.value


ResultPlan = New | View | Same | Several | Constant


def plan_of(result: Any, inputs: Sequence[Tensor], written: Sequence[Tensor], *, has_out: bool) -> ResultPlan:
    """How to make `result` again from other inputs of the same shapes."""
    if isinstance(result, list | tuple):
        kind = list if isinstance(result, list) else tuple
        return Several(kind, [plan_of(part, inputs, written, has_out=has_out) for part in result])
    if not isinstance(result, Tensor):
        return Constant(result)
    if any(result is tensor for tensor in written):
        # It may be an input twice. It is written as the first in `x.add_(x)`, and as the last in `out=x`.
        places = [at for at, tensor in enumerate(inputs) if tensor is result]
        return Same(places[-1 if has_out else 0])
    storage = result.untyped_storage()
    for at, tensor in enumerate(inputs):
        if tensor.untyped_storage() is storage:
            offset = int(result.storage_offset())
            return View(
                at, result.shape, result.stride(), offset, result.dtype, result.is_conj(), result.is_neg()
            )
    return New(result.shape, result.stride(), result.dtype, result.device)


def new_parts(plan: ResultPlan) -> list[New]:
    if isinstance(plan, Several):
        return [new for part in plan.parts for new in new_parts(part)]
    return [plan] if isinstance(plan, New) else []
