"""Tells tensors that have no data from real ones.

A fake tensor is one of torch's own `FakeTensor`s, or a simulated tensor. That has the class that a real one
would have. What gives it away is that its ops go to Python, although its class does not ask for that.
"""

from __future__ import annotations

from typing import Any, TypeGuard

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.nn import Parameter
from torch.overrides import has_torch_function_unary

_storage_of: Any = torch._C.TensorBase.untyped_storage


def wraps_tensors(kind: type[Tensor]) -> bool:
    """Whether a subclass, such as DTensor, runs ops on inner tensors rather than holding storage."""
    return kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ and not issubclass(kind, FakeTensor)


def is_fake(value: Any) -> TypeGuard[Tensor]:
    kind = type(value)
    if kind is Tensor or kind is Parameter:
        return value._python_dispatch  # type: ignore[no-any-return]
    return issubclass(kind, Tensor) and value._python_dispatch and not wraps_tensors(kind)


def is_simulated(value: Any) -> bool:
    return is_fake(value) and not issubclass(type(value), FakeTensor)


def is_plain_simulated(value: Any) -> bool:
    """Not of a subclass, apart from Parameter."""
    return (type(value) is Tensor or type(value) is Parameter) and value._python_dispatch  # type: ignore[attr-defined]


def is_plain_real(value: Any) -> bool:
    return (type(value) is Tensor or type(value) is Parameter) and not value._python_dispatch  # type: ignore[attr-defined]


def fake_device(tensor: Any) -> torch.device:
    """The device that a fake tensor stands on. Within a kernel, its `device` is meta."""
    if issubclass(type(tensor), FakeTensor):
        return tensor.fake_device  # type: ignore[no-any-return]
    if has_torch_function_unary(tensor):
        with torch._C.DisableTorchFunction():
            return fake_device(tensor)
    return _storage_of(tensor).simulated.device  # type: ignore[no-any-return]
