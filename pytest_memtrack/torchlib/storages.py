"""Finds the storage behind any kind of tensor, and the tensors inside any kind of value."""

from __future__ import annotations

import dataclasses
from collections import UserDict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import has_torch_function_unary

from . import private
from .fakes import fake_device, is_fake, wraps_tensors
from .private import FakeTensor

_CUDA_GRAIN = 512
_SPARSE_PARTS = {
    torch.sparse_coo: ("_indices", "_values"),
    torch.sparse_csr: ("crow_indices", "col_indices", "values"),
    torch.sparse_bsr: ("crow_indices", "col_indices", "values"),
    torch.sparse_csc: ("ccol_indices", "row_indices", "values"),
    torch.sparse_bsc: ("ccol_indices", "row_indices", "values"),
}
_SCALARS = frozenset({type(None), bool, int, float, str})


class Part(NamedTuple):
    holder: Any  # Lives exactly as long as the memory: the storage, or an opaque tensor itself.
    nbytes: int
    device: str
    tensor: Any  # The tensor that it was found through, if any.

    @classmethod
    def of_storage(cls, storage: Any, device: str) -> Part:
        return cls(storage, rounded(storage.nbytes(), device), device, None)


@cache
def device_name(device: torch.device) -> str:
    return device.type if device.type in ("cpu", "meta") else f"{device.type}:{device.index or 0}"


def rounded(nbytes: int, device: str) -> int:
    return -(-nbytes // _CUDA_GRAIN) * _CUDA_GRAIN if device.startswith("cuda") else nbytes


def parts(tensor: Tensor) -> list[Part]:
    """The memory behind a tensor: none for a meta tensor, several for a sparse one."""
    kind = type(tensor)
    if kind is Tensor or kind is nn.Parameter or issubclass(kind, FakeTensor):
        try:
            return _own_storage(tensor)
        except RuntimeError:
            pass
    with private.no_torch_function():
        if private.is_functorch_wrapper(tensor):
            return parts(private.unwrap_functorch(tensor))
        if kind is private.FunctionalTensor:
            return []
        if wraps_tensors(kind):
            return [part for inner in _inner_tensors(tensor) for part in parts(inner)]
        if tensor.layout in _SPARSE_PARTS:
            with private.no_torch_dispatch(), private.no_functorch(), torch.no_grad():
                pieces = [getattr(tensor, name)() for name in _SPARSE_PARTS[tensor.layout]]
            return [part for piece in pieces for part in parts(piece)]
        if tensor.is_mkldnn:
            return [Part(tensor, tensor.numel() * tensor.element_size(), "cpu", tensor)]
        try:
            return _own_storage(tensor)
        except RuntimeError:
            return []


def _own_storage(tensor: Any) -> list[Part]:
    storage = tensor.untyped_storage()
    if tensor._python_dispatch and is_fake(tensor):
        if type(storage.nbytes()) is not int:
            return []  # A tracer's stand-in, whose size is a symbol.
        device = device_name(fake_device(tensor))
    elif tensor.is_cpu:
        return [tuple.__new__(Part, (storage, storage.nbytes(), "cpu", tensor))]
    else:
        device = device_name(tensor.device)
    return [] if device == "meta" else [Part(storage, rounded(storage.nbytes(), device), device, tensor)]


def _inner_tensors(wrapper: Any) -> list[Tensor]:
    if hasattr(wrapper, "__tensor_flatten__"):
        inner = [getattr(wrapper, name) for name in wrapper.__tensor_flatten__()[0]]
    else:
        inner = list(vars(wrapper).values())
    return [value for value in inner if isinstance(value, Tensor) and value is not wrapper]


def find(value: object, kinds: type | tuple[type, ...] = Tensor) -> list[Any]:
    """Instances of `kinds` in nested lists, tuples, sets, dicts and dataclasses, in order."""
    found = []
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        kind = type(value)  # Not isinstance, which a lazy proxy would answer by loading itself.
        if kind in _SCALARS:
            continue
        if issubclass(kind, kinds):
            found.append(value)
        elif id(value) not in seen:
            seen.add(id(value))
            pending.extend(reversed(_contents(value, kind)))
    return found


def _contents(value: Any, kind: type) -> list[object]:
    # Base-class methods only: a subclass's own may compute or load something.
    for sequence in (tuple, list, set, frozenset):
        if issubclass(kind, sequence):
            return list(sequence.__iter__(value))
    if issubclass(kind, dict):
        return list(dict.values(value))
    if issubclass(kind, UserDict):
        return [value.data]
    if dataclasses.is_dataclass(kind):
        return [_field(value, field.name) for field in dataclasses.fields(kind)]
    return []


def _field(value: object, name: str) -> object:
    """A class's own `__getattribute__` may raise, as Gemma 4's config does for its per-layer fields."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return None


def autograd_nodes(outputs: object) -> Iterator[Any]:
    """Every node that a backward pass from the tensors in a value can reach."""
    pending = [tensor.grad_fn for tensor in find(outputs)]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
            yield node


def sizes_by_device(value: object) -> dict[str, int]:
    """Bytes of the storages in a value, each once."""
    if type(value) is Tensor and not (has_torch_function_unary(value) or is_fake(value)) and value.is_cpu:
        try:
            nbytes = value.untyped_storage().nbytes()
            return {"cpu": nbytes} if nbytes else {}
        except RuntimeError:
            pass
    with private.no_torch_function():
        found = {id(part[0]): part for tensor in find(value) for part in parts(tensor)}.values()
    sizes: dict[str, int] = {}
    for _, nbytes, device, _ in found:
        if nbytes:
            sizes[device] = sizes.get(device, 0) + nbytes
    return sizes
