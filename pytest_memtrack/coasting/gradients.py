"""Gives a skipped step its gradients only if the program looks at them.

Making a simulated tensor and assigning it to `.grad` takes 50 microseconds. Over a large model's parameters,
that is most of a skipped step. Most loops only clip, step and zero them, so they are promised instead.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..patches import Patches
from ..simulation.ops.shape_cache import New
from ..torchlib.private import has_compiled, no_torch_dispatch, no_torch_function, uncompiled
from ..torchlib.storages import autograd_nodes
from .gauge import Gauge, GradientForm
from .tape import Replay

_grad: Any = torch._C.TensorBase.grad


class Promise(NamedTuple):
    parameters: list[weakref.ref[Tensor]]
    forms: list[GradientForm]
    ids: frozenset[int]  # Of the parameters.
    size: int
    replay: Replay


class Gradients:
    """A freed parameter's gradient stays owed for a while. That only makes the gauge pay sooner."""

    def __init__(self, gauge: Gauge) -> None:
        self.gauge = gauge
        self.promise: Promise | None = None
        self._leaves: set[int] = set()  # The ids of the leaves of the backward pass under way.
        gauge.before_paying = self.keep_promise

    def install(self, patches: Patches) -> None:
        patches.update(Tensor, grad=_Tripwire(self), _grad=_Tripwire(self))
        # A gradient can only be assigned while its parameter has the shape, dtype and device that it had.
        patches.wrap(Tensor, "data", lambda data: property(data.__get__, self._keeping_first(data.__set__)))
        patches.wrap(torch.utils, "swap_tensors", self._keeping_first)
        patches.callback(self.forgive)

    def _keeping_first(self, change: Callable[..., None]) -> Callable[..., None]:
        @uncompiled
        def keep_and_change(*args: Any, **kwargs: Any) -> None:
            if self.promise is not None and not self.promise.ids.isdisjoint(
                map(id, (*args, *kwargs.values()))
            ):
                self.keep_promise()
            change(*args, **kwargs)

        return keep_and_change

    @property
    def are_owed(self) -> bool:
        return self.promise is not None or self.gauge.owes_gradients

    def lacking(self, parameters: list[Tensor]) -> list[bool]:
        """Whether each has no gradient, and no promise of one."""
        promised = self.promise.ids if self.promise else ()
        with no_torch_function():
            pairs = zip(map(id, parameters), map(_grad.__get__, parameters), strict=True)
            return [gradient is None and key not in promised for key, gradient in pairs]

    def any_is_owed(self, parameters: list[Tensor]) -> bool:
        if self.promise is not None and not self.promise.ids.isdisjoint(map(id, parameters)):
            return True
        gradients = map(_grad.__get__, parameters)
        return any(gradient is not None and self.gauge.is_owed(gradient) for gradient in gradients)

    @uncompiled
    def before_backward(self, outputs: object, *, nested: bool) -> None:
        """The pass adds to the gradients of its leaves in C++."""
        leaves = [node.variable for node in autograd_nodes(outputs) if hasattr(node, "variable")]
        self._leaves = set(map(id, leaves)) | (self._leaves if nested else set())
        if self.promise is not None and not self.promise.ids.isdisjoint(self._leaves):
            self.keep_promise()

    def give(self, parameters: list[Tensor], forms: list[tuple[int, GradientForm]], replay: Replay) -> None:
        """`forms` are by position of the parameter. One that has a gradient keeps it."""
        lacking = self.lacking(parameters)
        if not (given := [parameters[position] for position, _ in forms if lacking[position]]):
            return
        self.keep_promise()
        new = [form for position, form in forms if lacking[position]]
        ids, size = frozenset(map(id, given)), sum([form.piece.size for form in new])
        self.promise = Promise(list(map(weakref.ref, given)), new, ids, size, replay)
        self.gauge.owed += size
        # C++ reads `.grad` for the leaves and in Dynamo's guards. Clipping a DTensor must give a DTensor.
        if has_compiled() or not ids.isdisjoint(self._leaves) or any(map(attrgetter("wrapper"), new)):
            self.keep_promise()

    @uncompiled
    def keep_promise(self) -> None:
        """The gradients become tensors, whose memory is still owed."""
        if (promise := self.promise) is not None:
            self.forgive()
            with no_torch_dispatch(), no_torch_function(), torch.inference_mode(False):
                for reference, form in zip(promise.parameters, promise.forms, strict=True):
                    if (parameter := reference()) is not None:
                        _grad.__set__(parameter, self.gauge.owed_gradient(form, promise.replay))

    def forgive(self) -> None:
        if self.promise is not None:
            self.gauge.owed -= self.promise.size
            self.promise = None

    def are_all_promised(self, parameters: list[Tensor]) -> bool:
        """Whether they hold the whole promise, and no other gradient."""
        if self.promise is None or not self.promise.ids.issubset(map(id, parameters)):
            return False
        count = len(self.promise.ids)
        return len(parameters) == count or self.lacking(parameters).count(False) == count

    def unknown_scalar(self, like: GradientForm) -> Tensor:
        return self.gauge.new_tensor(New((), (), like.dtype, like.device), like.piece.site)


class _Tripwire:
    """Stands for `Tensor.grad`."""

    def __init__(self, gradients: Gradients) -> None:
        self._gradients = gradients

    @uncompiled
    def __get__(self, tensor: Tensor | None, kind: object = None) -> Any:
        if (promise := self._gradients.promise) is not None and id(tensor) in promise.ids:
            self._gradients.keep_promise()
        return _grad.__get__(tensor, kind)

    @uncompiled
    def __set__(self, tensor: Tensor, value: Tensor | None = None) -> None:
        self._gradients.keep_promise()
        _grad.__set__(tensor, value)

    __delete__ = __set__
