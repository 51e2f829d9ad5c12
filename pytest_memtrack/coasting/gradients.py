"""Gives a skipped step its gradients only if the program looks at them.

Making a simulated tensor and assigning it to `.grad` takes 50 microseconds. Over a large model's parameters,
that is most of a skipped step. Most loops only clip, step and zero them, so they are promised instead.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..patches import Patches
from ..simulation.ops.shape_cache import New
from ..torchlib.private import has_compiled, no_torch_dispatch, no_torch_function, uncompiled
from ..torchlib.storages import autograd_nodes
from .gauge import Gauge, GradientForm
from .tape import Replay

_grad: Any = torch._C.TensorBase.grad


class Promise(NamedTuple):
    forms: list[tuple[Tensor, GradientForm]]
    ids: frozenset[int]  # Of the parameters.
    size: int
    replay: Replay
    owner: weakref.ref[nn.Module] | None  # A module that has these parameters, and no other with a gradient.


class Gradients:
    """A promise keeps its parameters alive. That cannot raise a peak, since the gauge has it kept first."""

    def __init__(self, gauge: Gauge) -> None:
        self.gauge = gauge
        self.promise: Promise | None = None
        self._leaves: set[int] = set()  # The ids of the leaves of the backward pass under way.
        gauge.before_paying = self.keep_promise

    def install(self, patches: Patches) -> None:
        patches.update(Tensor, grad=_Tripwire(self), _grad=_Tripwire(self))
        patches.callback(self.forgive)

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
        if self.promise is not None:
            self.promise = self.promise._replace(owner=None)  # Others of its parameters may get gradients.
            if not self.promise.ids.isdisjoint(self._leaves):
                self.keep_promise()

    def give(
        self,
        parameters: list[Tensor],
        forms: list[tuple[int, GradientForm]],
        replay: Replay,
        owner: weakref.ref[nn.Module] | None,
    ) -> None:
        """`forms` are by position of the parameter. One that has a gradient keeps it."""
        lacking = self.lacking(parameters)
        if not (new := [(parameters[position], form) for position, form in forms if lacking[position]]):
            return
        self.keep_promise()
        ids, size = frozenset([id(each) for each, _ in new]), sum([form.piece.size for _, form in new])
        alone = all(lacking) and self._leaves.isdisjoint(map(id, parameters))
        self.promise = Promise(new, ids, size, replay, owner if alone else None)
        self.gauge.owed += size
        # C++ reads `.grad` for the leaves and in Dynamo's guards. Clipping a DTensor must give a DTensor.
        if has_compiled() or not ids.isdisjoint(self._leaves) or any(form.wrapper for _, form in new):
            self.keep_promise()

    @uncompiled
    def keep_promise(self) -> None:
        """The gradients become tensors, whose memory is still owed."""
        if (promise := self.promise) is not None:
            self.forgive()
            with no_torch_dispatch(), no_torch_function(), torch.inference_mode(False):
                for parameter, form in promise.forms:
                    _grad.__set__(parameter, self.gauge.owed_gradient(form, promise.replay))

    def forgive(self) -> None:
        if self.promise is not None:
            self.gauge.owed -= self.promise.size
            self.promise = None

    def zero(self, parameters: Iterable[Tensor], owner: object) -> bool:
        """Drops the promise, and says so, if that is all that setting their gradients to None would do."""
        if (promise := self.promise) is None:
            return False
        if promise.owner is None or promise.owner() is not owner:
            listed = list(parameters)
            having = {id(each) for each, lacks in zip(listed, self.lacking(listed), strict=True) if not lacks}
            if having != promise.ids:
                return False
        self.forgive()
        return True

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
