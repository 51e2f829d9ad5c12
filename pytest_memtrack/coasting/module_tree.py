"""Reads a module and its submodules before each call, quickly for as long as nothing in them is replaced."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterable
from itertools import chain
from operator import methodcaller
from typing import Any, NamedTuple

from torch import Tensor, nn

from .named_state import users_classes
from .nesting import SCALARS

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_TABLES = frozenset({"_parameters", "_buffers", "_modules", *HOOKS})
_DDP_TURN = "require_forward_param_sync"  # Each call sets it, to decide whether the next broadcasts buffers.
_NO_STEERING = frozenset({*vars(nn.Module()), _DDP_TURN} - {"training"})
_values = methodcaller("values")  # A scripted module's tables are no dicts.


class Tree(NamedTuple):
    modules: list[nn.Module]
    parameters: list[Tensor]
    facts: tuple[object, ...]  # Classes, children, and attributes that are scalars.
    # What can change without being replaced: the other attributes, and modules that have more to them.
    objects: list[object]
    special: list[nn.Module]


class _Plan:
    """Where each part of a tree lies among its values. It keeps none of them alive, apart from scalars."""

    def __init__(self, root: nn.Module) -> None:
        modules, seen = [root], {id(root)}
        facts: list[object] = []
        objects: dict[int, int] = {}  # Positions by id, so that each comes once.
        parameters: dict[int, int] = {}
        self._tables: list[int] = []
        self._special: list[int] = []
        position = inner = 0
        for number, module in enumerate(modules):  # The list grows meanwhile.
            attributes = vars(module)
            kind: Any = type(module)
            facts.append(kind)
            for name, value in attributes.items():
                if name in _TABLES:
                    self._tables.append(position)
                    for item in value.values():
                        if name == "_parameters" and item is not None:
                            parameters.setdefault(id(item), inner)
                        elif name == "_modules":
                            facts.append(id(item))
                            if id(item) not in seen and isinstance(item, nn.Module):
                                seen.add(id(item))
                                modules.append(item)
                        inner += 1
                elif name not in _NO_STEERING:
                    is_scalar = type(value) in SCALARS
                    facts.append(value if is_scalar else (objects.setdefault(id(value), position),))
                position += 1
            if _is_special(kind) or any(attributes[name] for name in ("_buffers", *HOOKS)):
                self._special.append(number)
        self._modules, self._facts = list(map(weakref.ref, modules)), tuple(facts)
        self._objects, self._parameters = list(objects.values()), list(parameters.values())
        self._stamps: list[list[Any]] = []

    def read(self) -> Tree | None:
        """None if anything has been replaced since the first reading. Every loop here runs in C."""
        modules: list[Any] = list(map(weakref.ref.__call__, self._modules))
        if not self._is_as_before(0, map(type, modules)):
            return None
        values = list(chain.from_iterable(map(_values, map(vars, modules))))
        if not self._is_as_before(1, map(id, values)):
            return None
        tables = _pick(values, self._tables)
        inner = list(chain.from_iterable(map(_values, filter(None, tables))))
        if not self._is_as_before(2, chain(map(len, tables), map(id, inner))):
            return None
        parameters, objects = _pick(inner, self._parameters), _pick(values, self._objects)
        return Tree(modules, parameters, self._facts, objects, _pick(modules, self._special))

    def _is_as_before(self, stage: int, stamp: Iterable[object]) -> bool:
        if stage == len(self._stamps):
            self._stamps.append(list(stamp))
            return True
        return self._stamps[stage] == list(stamp)


_plans = weakref.WeakKeyDictionary[nn.Module, _Plan]()


def read_tree(root: nn.Module) -> Tree:
    while (plan := _plans.get(root)) is None or (tree := plan.read()) is None:
        _plans[root] = _Plan(root)
    return tree


def _pick(values: list[Any], positions: list[int]) -> list[Any]:
    return list(map(values.__getitem__, positions))


@functools.cache
def _is_special(kind: type) -> bool:
    return bool(users_classes(kind)) or hasattr(kind, "_get_fsdp_state")
