"""What, apart from its arguments, can steer a call of a model.

That is its modules' attributes, and the globals and closures that the user's own methods and hooks read.
A call that changes any of it, as by counting or by appending to a list, is never skipped.
"""

from __future__ import annotations

import enum
import functools
import operator
import pickle
import random
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from types import FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ..simulation.values.lazy import for_real
from ..torchlib.private import no_torch_function
from .frameworks import steering_values
from .module_tree import HOOKS, Tree, read_tree
from .named_state import (
    CONTAINERS,
    LONG,
    NamedState,
    class_of,
    is_users_function,
    is_users_module,
    items,
    outer_variables,
    users_classes,
)
from .nesting import SCALARS, Unskippable

_DEPTH = 5  # How many containers, objects and functions below a module are looked into.
_LIBRARY_DEPTH = 2  # Below a library's object. Its trainer counts steps further down, which steers no model.
_MOST_ARRAY_BYTES = 4096
_hooks_of = operator.itemgetter(*HOOKS)
_form_of = operator.attrgetter("shape", "dtype", "requires_grad")
_gradient_hooks_of = operator.attrgetter("_backward_hooks", "_post_accumulate_grad_hooks")
_FSDP_SWITCHES = ("reduce_grads", "all_reduce_grads", "reshard_after_backward")


class ModelState:
    def __init__(self, roots: Sequence[object]) -> None:
        self.parameters: list[Tensor] = []  # With any other tensor that can be given a gradient.
        self.tensors: list[Tensor] = []  # Buffers and the like.
        self.module_count = 0
        self._roots: list[nn.Module] = []
        self._facts: list[object] = []
        self._seen: set[int] = set()
        self._called: list[tuple[object, list[object]]] = []  # What may run the user's code, with its hooks.
        self.runs_users_code = False
        global_hooks = [getattr(nn.modules.module, f"_global{name}") for name in HOOKS]
        self._visit(global_hooks, _DEPTH)
        for root in roots:
            self._visit(root, _DEPTH)
            self._called.append((root, [hook for table in global_hooks for hook in table.values()]))
        for module in self._roots:  # The list grows meanwhile.
            self._visit_tree(read_tree(module))
        named = NamedState(self._note_named)
        for called, hooks in self._called:
            named.follow_call(called, hooks)
        self.digest = tuple(self._facts)  # Not its hash: -1 and -2 have the same.

    def weights(self) -> int:
        """Apart from `digest`, since FSDP swaps parameters between a forward and its backward pass."""
        parameters = self.parameters
        with no_torch_function():
            if any(chain.from_iterable(map(_gradient_hooks_of, parameters))):
                raise Unskippable  # The hooks wait for real gradients.
            return hash((*map(id, parameters), *map(_form_of, parameters)))

    def _visit_tree(self, tree: Tree) -> None:
        seen = self._seen
        _refuse_lazy(tree.parameters)
        self.module_count += len(tree.modules)
        self.parameters += [parameter for parameter in tree.parameters if id(parameter) not in seen]
        seen.update(map(id, tree.modules), map(id, tree.parameters))
        self._facts.append(tree.facts)
        for value in tree.objects:
            self._visit(value, _DEPTH)
        for module in tree.special:
            self._visit_module(module)

    def _visit_module(self, module: nn.Module) -> None:
        attributes, note = vars(module), self._facts.append
        if buffers := attributes["_buffers"]:
            _refuse_lazy(buffers.values())
            note(tuple([getattr(buffer, "shape", None) for buffer in buffers.values()]))
            if not isinstance(module, nn.modules.batchnorm._NormBase):  # Its count of batches steers nothing.
                self.tensors += [buffer for buffer in buffers.values() if buffer is not None]
        kind = class_of(module)
        is_users = bool(users_classes(kind))
        if any(hooks := _hooks_of(attributes)) or is_users:
            note(id(module))
            self._visit(hooks, _DEPTH + 1)
            self._visit_class(kind, _DEPTH)
            self._called.append((module, [hook for table in hooks for hook in table.values()]))
            self.runs_users_code |= is_users
        if hasattr(kind, "_get_fsdp_state"):
            state = module._get_fsdp_state()  # type: ignore[operator]
            for group in getattr(state, "_fsdp_param_groups", None) or [state._fsdp_param_group]:
                note(tuple(getattr(group, switch, None) for switch in _FSDP_SWITCHES))

    def _note_named(self, value: object) -> None:
        kind = type(value)
        if kind is GeneratorType or kind.__module__ == "itertools" or kind.__name__.endswith("_iterator"):
            raise Unskippable  # An iterator does not show how far it has got.
        self._visit(value, 2)

    def _is_new(self, value: object) -> bool:
        count = len(self._seen)
        self._seen.add(id(value))
        return len(self._seen) > count

    def _visit(self, value: Any, depth: int) -> None:
        kind, note = type(value), self._facts.append
        if kind in SCALARS or issubclass(kind, enum.Enum):
            note(value)
        elif issubclass(kind, nn.Module):
            note(id(value))
            if self._is_new(value):
                self._roots.append(value)
        elif issubclass(kind, Tensor):
            self._visit_tensor(value)
        elif issubclass(kind, CONTAINERS):
            note(len(value))
            if depth and len(value) <= LONG:
                for item in items(value):
                    self._visit(item, depth - 1)
        elif depth and self._is_new(value):
            self._visit_object(value, depth - 1)

    def _visit_tensor(self, tensor: Tensor) -> None:
        _refuse_lazy([tensor])
        self._facts.append((tensor.shape, tensor.dtype, tensor.requires_grad))
        if tensor.grad_fn is not None:
            raise Unskippable  # Gradients may flow to it, or from it, past the call's arguments and results.
        if self._is_new(tensor):
            (self.parameters if tensor.requires_grad else self.tensors).append(tensor)

    def _visit_object(self, value: Any, depth: int) -> None:
        kind: Any = type(value)
        if kind is FunctionType:
            self._visit_function(value, depth)
        elif kind is MethodType:
            self._visit(value.__func__, depth + 1)
            self._visit(value.__self__, depth + 1)
        elif issubclass(kind, functools.partial):
            self._visit((value.func, *value.args, *value.keywords.values()), depth + 1)
        elif kind is property or kind is staticmethod or kind is classmethod:
            self._visit(value.fget if kind is property else value.__func__, depth + 1)
        elif issubclass(kind, type):
            self._visit_class(value, depth)
        elif issubclass(kind, ModuleType):
            if is_users_module(value):
                self._visit([item for item in vars(value).values() if type(item) in SCALARS], 1)
        elif issubclass(kind, int | float):
            self._facts.append(value)
        elif kind is torch.Generator and value.device.type == "cpu":
            self._facts.append(hash(tuple(_state_of(value))))
        elif kind is random.Random:
            self._facts.append(hash(value.getstate()))
        elif kind.__module__.partition(".")[0] == "numpy":
            self._facts.append(_numpy_state(value))
        elif kind.__dictoffset__ and not kind.__module__.startswith("torch."):  # Such as FSDP's own state.
            self._facts.append(kind)
            self._visit_class(kind, depth)
            below = depth if users_classes(kind) else min(depth, _LIBRARY_DEPTH - 1)
            for item in steering_values(value):
                self._visit(item, below)

    def _visit_class(self, kind: type, depth: int) -> None:
        for base in users_classes(kind):
            if self._is_new(base.__mro__):
                for name, member in vars(base).items():
                    if name == "__call__" or not name.startswith("__"):
                        self._visit(member, depth)

    def _visit_function(self, function: FunctionType, depth: int) -> None:
        self._facts.append(id(function.__code__))
        if is_users_function(function):
            for value in outer_variables(function):
                self._visit(value, depth)
        else:  # A library's decorator, such as autocast's, may hold the user's function.
            self._visit(vars(function).get("__wrapped__"), depth + 1)


def _refuse_lazy(tensors: Iterable[object]) -> None:
    """A lazy module's tensors have no shape until its first call."""
    if any(
        issubclass(kind, nn.UninitializedParameter | nn.UninitializedBuffer)
        for kind in set(map(type, tensors))
    ):
        raise Unskippable


def _numpy_state(value: Any) -> object:
    """Of a scalar, a small array or a random generator."""
    numpy = sys.modules["numpy"]
    if isinstance(value, numpy.ndarray | numpy.generic):
        return value.shape, value.nbytes <= _MOST_ARRAY_BYTES and value.tobytes()
    generator = getattr(value, "_bit_generator", None)
    return None if generator is None else pickle.dumps(generator.state)


def host_random_state() -> object:
    """A call that draws on the host can take another path each time. Skipped, it would shift later draws."""
    states = [random.getstate(), _state_of(torch.default_generator)]
    if (numpy_random := sys.modules.get("numpy.random")) is not None:
        _, key, *position = numpy_random.get_state()
        states.append((key.tobytes(), position))
    return states


def _state_of(generator: torch.Generator) -> list[int]:
    with for_real():
        return generator.get_state().view(torch.int64).tolist()


def torch_settings() -> tuple[object, ...]:
    cuda = torch.backends.cuda
    return (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda"),
        torch.get_default_dtype(),
        torch.are_deterministic_algorithms_enabled(),
        cuda.flash_sdp_enabled(),
        cuda.mem_efficient_sdp_enabled(),
        cuda.cudnn_sdp_enabled(),
        torch._C._get_cudnn_enabled(),
        torch.is_autocast_cache_enabled(),
    )
