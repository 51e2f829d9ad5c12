"""Reads a module and its submodules before each call, quickly for as long as nothing in them is replaced."""

from __future__ import annotations

import functools
import weakref
from collections.abc import MutableMapping
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from torch import Tensor, nn

from ..torchlib.private import by_identity, dict_version
from .named_state import class_of, users_classes
from .nesting import SCALARS

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_tables_of = itemgetter("_parameters", "_buffers", "_modules", *HOOKS)
_members_of = itemgetter("_parameters", "_modules")
_lists_of = attrgetter("parameters", "named_parameters", "named_modules")
_DDP_TURN = "require_forward_param_sync"  # Each call sets it, to decide whether the next broadcasts buffers.
_NO_STEERING = frozenset({*vars(nn.Module()), _DDP_TURN} - {"training"})


class Tree(NamedTuple):
    modules: list[nn.Module]
    parameters: list[Tensor]
    facts: tuple[object, ...]  # Classes, children, and attributes that are scalars.
    # What can change without being replaced: the other attributes, and modules that have more to them.
    objects: list[object]
    special: list[nn.Module]


class _Plan:
    """Where each part of a tree lies, by a module's number and a name. It keeps none of them alive."""

    def __init__(self, root: nn.Module) -> None:
        modules, seen = [root], {id(root)}
        facts: list[object] = []
        objects: dict[int, tuple[int, str]] = {}  # By id, so that each comes once.
        parameters: dict[int, tuple[int, str]] = {}
        self._special: list[int] = []
        for number, module in enumerate(modules):  # The list grows meanwhile.
            attributes = vars(module)
            kind = class_of(module)
            facts.append(kind)
            for name, value in attributes.items():
                if name not in _NO_STEERING:
                    is_scalar = type(value) in SCALARS
                    facts.append(value if is_scalar else objects.setdefault(id(value), (number, name)))
            for name, parameter in attributes["_parameters"].items():
                if parameter is not None:
                    parameters.setdefault(id(parameter), (number, name))
            for child in attributes["_modules"].values():
                facts.append(id(child))
                if id(child) not in seen and isinstance(child, nn.Module):
                    seen.add(id(child))
                    modules.append(child)
            if _is_special(kind) or any(attributes[name] for name in ("_buffers", *HOOKS)):
                self._special.append(number)
        self._modules, self._facts = list(map(weakref.ref, modules)), tuple(facts)
        self._objects, self._parameters = list(objects.values()), list(parameters.values())
        self.stamp, self.members = _stamp(modules), _members(modules)

    def modules(self) -> list[Any]:
        return [module() for module in self._modules]

    def parameters(self, modules: list[Any]) -> list[Tensor]:
        return [modules[number]._parameters[name] for number, name in self._parameters]

    def read(self, modules: list[nn.Module]) -> Tree:
        objects = [vars(modules[number])[name] for number, name in self._objects]
        return Tree(
            modules,
            self.parameters(modules),
            self._facts,
            objects,
            [modules[number] for number in self._special],
        )


_plans: MutableMapping[nn.Module, _Plan] = by_identity()


def read_tree(root: nn.Module) -> Tree:
    plan = _plans.get(root)
    if plan is None or plan.stamp is None or _stamp(modules := plan.modules()) != plan.stamp:
        plan = _plans[root] = _Plan(root)
        modules = plan.modules()
    return plan.read(modules)


def parameters_of(root: nn.Module) -> list[Tensor]:
    """`root.parameters()` in any order, several times quicker for a model that has been called."""
    plan, kind = _plans.get(root), type(root)
    if plan is not None and plan.members is not None and _lists_of(kind) == _lists_of(nn.Module):
        modules = plan.modules()
        if _members(modules) == plan.members:
            return plan.parameters(modules)
    return list(root.parameters())


def _members(modules: list[Any]) -> list[int] | None:
    """The part of the stamp that changes with any module's parameters or children."""
    try:
        return list(map(dict_version, chain.from_iterable(map(_members_of, map(vars, modules)))))
    except (TypeError, RuntimeError):
        return None


def _stamp(modules: list[Any]) -> list[object] | None:
    """It changes with any module's class, attributes or tables. Every loop here runs in C."""
    try:
        attributes = list(map(vars, modules))
        dicts = chain(attributes, chain.from_iterable(map(_tables_of, attributes)))
        return [*map(id, map(type, modules)), *map(dict_version, dicts)]
    except (
        TypeError,
        RuntimeError,
    ):  # A module has been freed, or is scripted and has tables of another kind.
        return None


@functools.cache
def _is_special(kind: type) -> bool:
    return bool(users_classes(kind)) or hasattr(kind, "_get_fsdp_state")
