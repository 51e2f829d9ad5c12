"""Moves modules between devices and dtypes as torch moves real ones, and puts real ones back afterwards.

A model from a wider-scoped fixture is real. A simulated test may move it or train it, either of which
would leave fake tensors in it for the next test.
"""

from __future__ import annotations

import sys
import weakref
from collections import OrderedDict
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from ....torchlib.fakes import is_fake
from ...state import simulating
from ...tensor import retype, set_data
from ..base import SimulationAdapter

_data: Any = torch._C.TensorBase.data


def is_real(tensor: object) -> bool:
    return isinstance(tensor, Tensor) and not is_fake(tensor) and not is_traceable_wrapper_subclass(tensor)


class _Original:
    """A real tensor as the simulation found it."""

    def __init__(self, tensor: Tensor) -> None:
        self.current = weakref.ref(tensor)
        self._holder = tensor  # The object that has the real data.
        self._kind, self._attributes = type(tensor), dict(vars(tensor))
        self._gradient = tensor.grad if tensor.is_leaf else None

    def make_fake(self, source: Tensor) -> None:
        """Turn the very object into a fake one, so that optimizers and tied modules keep hold of it.

        From here on it is held weakly: sharding drops it, which must free its memory on the GPU.
        """
        tensor, self._holder = self._holder, source.detach().requires_grad_(self._holder.requires_grad)
        torch._C._swap_tensor_impl(tensor, self._holder)
        self._holder.__class__ = self._kind
        retype(tensor, self._kind)

    def restore(self) -> Tensor:
        tensor = self.current()
        if tensor is not None and tensor is not self._holder:
            torch._C._swap_tensor_impl(tensor, self._holder)
            tensor.__class__, self._holder.__class__ = self._kind, Tensor
            self._holder = tensor
        _restore(vars(self._holder), self._attributes)
        if self._holder.is_leaf:
            self._holder.grad = self._gradient
        return self._holder


class RealModules(SimulationAdapter):
    library = "torch.nn"

    def patch(self, library: ModuleType) -> None:
        self._originals: dict[int, _Original] = {}
        self._guarded: dict[int, object] = {}
        self._apply_for_real: Callable[..., nn.Module] = nn.Module._apply
        patches = self.patches
        patches.set(Tensor, "data", property(_data.__get__, self._set_data))
        patches.set(nn.Module, "_apply", lambda module, fn, recurse=True: self._apply(module, fn, recurse))
        patches.set(self.mode, "on_real_input", self.guard_gradient)
        patches.hook(register_optimizer_step_pre_hook, self._guard_optimizer)
        patches.callback(self._originals.clear)
        patches.callback(self._guarded.clear)

    def preserve(self, root: nn.Module) -> None:
        """Put a model back afterwards, whatever caching or sharding has done to it."""
        sharded = getattr(sys.modules.get("torch.distributed._composable_state"), "_module_state_mapping", {})
        for module in root.modules():
            self.patches.callback(object.__setattr__, module, "__class__", type(module))
            if module not in sharded:
                self.patches.callback(sharded.pop, module, None)
            # Its attributes, then its parameters, buffers, children, hooks and caches.
            for table in (vars(module), *vars(module).values()):
                if type(table) in (dict, OrderedDict):
                    self._guard_table(table)

    def guard_gradient(self, tensor: Tensor) -> None:
        """Called for a real tensor that an op reads."""
        leaf = tensor if tensor._base is None else tensor._base
        if leaf.requires_grad and leaf.is_leaf:
            self._original(leaf)

    def _was_real(self, value: object) -> bool:
        original = self._originals.get(id(value))
        return original is not None and original.current() is value

    def _original(self, tensor: Tensor) -> _Original:
        if not self._was_real(tensor):
            self._originals[id(tensor)] = original = _Original(tensor)
            self.patches.callback(original.restore)
        return self._originals[id(tensor)]

    def _first_sight(self, value: object) -> bool:
        new = id(value) not in self._guarded
        self._guarded[id(value)] = value
        return new

    def _guard_table(self, table: dict[Any, Any]) -> None:
        if not self._first_sight(table):
            return
        before = {
            name: self._original(value) if is_real(value) or self._was_real(value) else value
            for name, value in table.items()
        }

        def put_back() -> None:
            _restore(table, {k: v.restore() if isinstance(v, _Original) else v for k, v in before.items()})

        self.patches.callback(put_back)

    def _guard_optimizer(self, optimizer: torch.optim.Optimizer, *arguments: object) -> None:
        parameters = (parameter for group in optimizer.param_groups for parameter in group["params"])
        if self._originals and any(map(self._was_real, parameters)) and self._first_sight(optimizer):
            state = {parameter: dict(entries) for parameter, entries in optimizer.state.items()}
            self.patches.callback(_restore, optimizer.state, state)

    def _set_data(self, tensor: Tensor, source: Tensor) -> None:
        if is_fake(tensor):
            if is_real(source):
                with torch._C._DisableTorchDispatch():
                    source = self.mode.fake(source)
            if is_fake(source):
                return set_data(tensor, source)
        elif is_real(tensor) and is_fake(source):
            return self._original(tensor).make_fake(source)
        _data.__set__(tensor, source)

    def _apply(self, module: nn.Module, fn: Callable[[Tensor], Tensor], recurse: bool) -> nn.Module:
        """torch would replace a real parameter, and leave an optimizer or a tied module with the old one."""
        if not simulating():
            return self._apply_for_real(module, fn, recurse)
        for child in module.children() if recurse else ():
            child._apply(fn)
        for tensors in (module._parameters, module._buffers):
            if any(map(is_real, tensors.values())):
                self._guard_table(tensors)
        for name, parameter in module._parameters.items():
            if parameter is not None:
                module._parameters[name] = self._convert(parameter, fn)
        for name, buffer in module._buffers.items():
            if buffer is not None:
                module._buffers[name] = fn(buffer)
        return module

    def _convert(self, parameter: Any, fn: Callable[[Tensor], Tensor]) -> Any:
        with torch.no_grad():
            converted, gradient = fn(parameter), parameter.grad
            if converted is parameter:
                return parameter
            parameter.grad = None
            if is_traceable_wrapper_subclass(converted):
                torch.utils.swap_tensors(parameter, nn.Parameter(converted, parameter.requires_grad))
            elif parameter.is_meta == converted.is_meta:
                parameter.data = converted
            else:
                parameter = nn.Parameter(converted, parameter.requires_grad)
            if gradient is not None:
                parameter.grad = fn(gradient)
        return parameter


def _restore(mapping: Any, contents: dict[Any, Any]) -> None:
    mapping.clear()
    mapping.update(contents)
