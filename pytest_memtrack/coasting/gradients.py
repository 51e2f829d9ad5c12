"""Gives a skipped step its gradients quickly.

Making a simulated tensor and assigning it to `.grad` takes 50 microseconds, mostly for torch's checks of
devices. Over a large model's parameters, that is most of a skipped step. So such a gradient is only lent:
`.grad` answers with it in Python, and it is used again once the program has dropped it.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ..patches import Patches
from ..torchlib.fakes import is_fake
from ..torchlib.private import has_compiled, no_torch_dispatch, uncompiled
from ..torchlib.storages import autograd_nodes

_grad: Any = torch._C.TensorBase.grad
_read, _write = _grad.__get__, _grad.__set__
_PLAIN = frozenset({Tensor, torch.nn.Parameter})
_OWN_REFERENCES = 2  # A variable, and the argument of `getrefcount`.


class _Loan(weakref.ref[Tensor]):
    """Lasts until its parameter drops the gradient, or is freed."""

    __slots__ = ("gradient", "key")
    gradient: Tensor
    key: int


_loans: dict[int, _Loan] = {}  # By the id of the parameter.


class _Grad:
    """Stands for `Tensor.grad`."""

    def __init__(self, take_back: Callable[[Tensor], None]) -> None:
        self._take_back = take_back

    @uncompiled
    def __get__(self, tensor: Tensor | None, kind: object = None) -> Any:
        loan = _loans.get(id(tensor))
        return _read(tensor, kind) if loan is None else loan.gradient

    @uncompiled
    def __set__(self, tensor: Tensor, value: Tensor | None = None) -> None:
        _write(tensor, value)
        if id(tensor) in _loans:
            gradient = _loans.pop(id(tensor)).gradient
            if sys.getrefcount(gradient) <= _OWN_REFERENCES:
                self._take_back(gradient)

    __delete__ = __set__


def install(patches: Patches, take_back: Callable[[Tensor], None]) -> None:
    """`take_back` is given each lent gradient that the program drops, if no variable refers to it."""
    patches.update(Tensor, grad=_Grad(take_back), _grad=_Grad(take_back))
    patches.callback(_loans.clear)


@uncompiled
def _end_loan(loan: _Loan) -> None:
    _loans.pop(loan.key, None)


def gradients_of(parameters: list[Tensor]) -> list[Tensor | None]:
    """`.grad` of each, with no Python call for a plain one."""
    if not _PLAIN.issuperset(map(type, parameters)):
        return [parameter.grad for parameter in parameters]
    loans = zip(parameters, map(_loans.get, map(id, parameters)), strict=True)
    return [_read(parameter) if loan is None else loan.gradient for parameter, loan in loans]


def lend(parameters: Iterable[tuple[Tensor, Tensor]], leaves: set[int]) -> None:
    """Gives each parameter its gradient.

    C++ reads `.grad` for the `leaves` of the backward pass under way, and in Dynamo's guards.
    """
    may_lend = not has_compiled()
    for parameter, gradient in parameters:
        if may_lend and is_fake(parameter) and (key := id(parameter)) not in leaves:
            loan = _loans[key] = _Loan(parameter, _end_loan)
            loan.gradient, loan.key = gradient, key
        else:
            parameter.grad = gradient


@uncompiled
def hand_to_autograd(outputs: object) -> set[int]:
    """Before a backward pass, which adds to the gradients of its leaves in C++. Returns their ids."""
    leaves = [node.variable for node in autograd_nodes(outputs) if hasattr(node, "variable")]
    with no_torch_dispatch():
        for leaf in leaves:
            if id(leaf) in _loans:
                leaf.grad = _loans[id(leaf)].gradient
    return set(map(id, leaves))
