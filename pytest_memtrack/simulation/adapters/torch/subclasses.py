"""Lets simulated tensors be parameters and other subclasses of Tensor."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.bias import CausalBias

from ....torchlib import private
from ....torchlib.fakes import is_simulated
from ...state import simulating
from ...tensor import retype
from ..base import SimulationAdapter


class Subclasses(SimulationAdapter):
    library = "torch"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(Tensor, "_make_subclass", _retyping)
        self.patches.wrap(Tensor, "__new__", _retyping_new)
        self.patches.wrap(private, "new_tensor", _retyping_new)  # What a tracker's own `__new__` calls.
        self.patches.set(CausalBias, "__new__", staticmethod(_real_bias))


def _retyping(make_subclass: Any) -> Any:
    def make(cls: type, data: Tensor, require_grad: bool = False, **options: Any) -> Any:
        if not is_simulated(data) or options:
            return make_subclass(cls, data, require_grad, **options)
        return retype(data.detach().requires_grad_(require_grad), cls)

    return staticmethod(make)


def _retyping_new(new_tensor: Any) -> Any:
    """torch cannot give a subclass to a result that the mode has made."""

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        if cls is Tensor or not simulating():
            return new_tensor(cls, *args, **kwargs)
        tensor = new_tensor(Tensor, *args, **kwargs)
        return retype(tensor, cls) if is_simulated(tensor) else tensor.as_subclass(cls)

    return staticmethod(new)


def _real_bias(cls: type[Tensor], *args: object, **kwargs: object) -> Tensor:
    """A Tensor subclass cannot be constructed under a fake mode. This one never reads its data."""
    with torch._C._DisableTorchDispatch():
        return torch._C.TensorBase.__new__(cls)
