"""Keeps what a collected reference cycle shared with the running program.

A cycle may be garbage while a variable still has its tensor, as with a step's logits. Collecting it then
frees nothing, and the tensor goes with the variable. Untracked, the cycle would have kept it.
"""

from __future__ import annotations

import gc
import weakref
from collections import UserDict, deque
from contextlib import suppress
from dataclasses import is_dataclass
from types import CellType
from typing import Any

from torch import Tensor, nn

from ...torchlib.private import no_torch_function
from ...torchlib.storages import parts

_CONTAINERS = (dict, list, tuple, set, deque, UserDict, CellType)
_DEPTH, _WIDTH = 4, 256  # How far to look into one. It may be a whole data set.


class StandIn:
    """Garbage itself, so the next collection frees whatever only this still holds."""

    def __init__(self, held: list[object]) -> None:
        self.held = held
        self.itself = self


class Shared:
    """Made before a collection, from the garbage that it will free."""

    def __init__(self, garbage: list[Any]) -> None:
        inside = set(map(id, garbage))
        outside = {id(each): each for each in gc.get_referents(*garbage) if id(each) not in inside}.values()
        self._containers = [each for each in outside if _is_container(each) and _holds_tensors(each)]
        self._references = [weakref.ref(each) for each in outside if is_plain_tensor(each)]
        with no_torch_function():
            for tensor in filter(is_plain_tensor, garbage):  # It may be a view of one that lives on.
                with suppress(Exception):  # A subclass may be half built.
                    self._references += [weakref.ref(part.holder) for part in parts(tensor)]

    def leave_as_garbage(self) -> None:
        """Call this after the collection."""
        alive = [value for reference in self._references if (value := reference()) is not None]
        if alive or self._containers:
            StandIn(alive + self._containers)


def is_plain_tensor(value: object) -> bool:
    """Not a parameter, which lasts as long as its model and so cannot pile up."""
    return issubclass(type(value), Tensor) and not issubclass(type(value), nn.Parameter)


def _is_container(value: object) -> bool:
    if type(value) is dict:
        return "__builtins__" not in value  # A function's globals.
    kind = type(value)
    return issubclass(kind, _CONTAINERS) or (is_dataclass(kind) and not issubclass(kind, nn.Module))


def _holds_tensors(container: object) -> bool:
    level = [container]
    for _ in range(_DEPTH):
        level = gc.get_referents(*filter(_is_container, level))[:_WIDTH]
        if any(map(is_plain_tensor, level)):
            return True
    return False
