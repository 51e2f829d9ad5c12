"""State that the user's code reaches by name, however deep it lies in a library's objects.

Lightning's `self.current_epoch` is a property that reads `trainer.fit_loop.epoch_progress.current.processed`.
The trainer also counts batches, which steers no model. So only the attributes that `forward` and the hooks
mention are followed, with those that the properties and methods on the way mention. None of that code is run.
"""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from torch import Tensor, nn

from ..runtime.frames import USER, author_of
from .nesting import SCALARS

CONTAINERS = (list, tuple, set, frozenset, deque, dict)
LONG = 256  # Of a longer container, only the length is noted.
_DEPTH = 12
_CALLED = frozenset({"forward", "__call__"})
_Names = frozenset[str]


class _Members(NamedTuple):
    names: _Names  # With those that the class's own code mentions in turn.
    functions: list[FunctionType]  # The user's.
    slots: list[MemberDescriptorType]


class NamedState:
    def __init__(self, note: Callable[[Any], None]) -> None:
        """`note` is given each value at the end of a path."""
        self._note = note
        self._seen: set[tuple[int, _Names]] = set()

    def follow_call(self, called: object, hooks: list[object]) -> None:
        names = _CALLED
        for hook in hooks:  # A hook is handed the module.
            self._follow(hook, _CALLED, _DEPTH)
            for function in _functions(hook):
                names |= _attribute_names(function.__code__) if is_users_function(function) else names
        self._follow(called, names, _DEPTH)

    def _follow(self, value: Any, names: _Names, depth: int) -> None:
        kind = class_of(value)
        if kind in SCALARS:
            return self._note(value)
        if not depth or issubclass(kind, Tensor | type) or (id(value), names) in self._seen:
            return None
        self._seen.add((id(value), names))
        below: list[object] = []
        if issubclass(kind, CONTAINERS):
            self._note(len(value))
            below += items(value) if len(value) <= LONG else ()
        elif kind in (FunctionType, MethodType, functools.partial):
            for function in filter(is_users_function, _functions(value)):
                names |= _attribute_names(function.__code__)
                below += outer_variables(function)
            below += [value.__self__] if kind is MethodType else ()
            below += [value.func, *value.args, *value.keywords.values()] if kind is functools.partial else ()
        elif issubclass(kind, ModuleType):
            below += _named(vars(value), names) if is_users_module(value) else ()
        else:
            names, functions, slots = _members(kind, names)
            below += [each for function in functions for each in outer_variables(function)]
            for slot in slots:
                with suppress(AttributeError):
                    below.append(slot.__get__(value))
            if kind.__dictoffset__:
                attributes = object.__getattribute__(value, "__dict__")
                below += _named(attributes, names)
                below += _named(attributes["_modules"], names) if issubclass(kind, nn.Module) else ()
            else:
                self._note(value)
        for each in below:
            self._follow(each, names, depth - 1)
        return None


def _named(attributes: dict[str, Any], names: _Names) -> list[object]:
    return [value for name, value in list(attributes.items()) if name in names]


@functools.lru_cache(maxsize=4096)
def _members(kind: type, names: _Names) -> _Members:
    found, pending = set(names), sorted(names)
    functions, slots = [], []
    while pending:
        name = pending.pop()
        for member in [vars(base)[name] for base in kind.__mro__ if name in vars(base)]:
            if type(member) is MemberDescriptorType and "__slots__" in vars(member.__objclass__):
                slots.append(member)
            for function in _functions(member):
                is_users = is_users_function(function)
                functions += [function] * is_users
                # A library module's methods, such as `__call__` and `log`, mention nearly everything.
                if is_users or isinstance(member, property) or not issubclass(kind, nn.Module):
                    pending += sorted(_attribute_names(function.__code__) - found)
                    found.update(pending)
    return _Members(frozenset(found), functions, slots)


def _functions(member: Any) -> Iterator[FunctionType]:
    """The function behind a method, a property or a decorator."""
    kind = type(member)
    if issubclass(kind, property):
        yield from _functions(member.fget)
    elif kind in (MethodType, staticmethod, classmethod):
        yield from _functions(member.__func__)
    elif kind is functools.partial:
        yield from _functions(member.func)
    elif kind is FunctionType:
        yield member
        if (inner := inspect.unwrap(member)) is not member and type(inner) is FunctionType:
            yield inner


def class_of(value: object) -> Any:
    """Not the class that `parametrize` makes for one module, through which a cache would keep it alive."""
    kind = type(value)
    return (
        kind.__bases__[0]
        if issubclass(kind, nn.Module) and "parametrizations" in vars(value)["_modules"]
        else kind
    )


def items(container: Any) -> list[object]:
    return list(dict.values(container) if isinstance(container, dict) else container)


def is_users_function(function: FunctionType) -> bool:
    return author_of(function.__code__.co_filename) == USER


def is_users_module(module: object) -> bool:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return isinstance(file, str) and author_of(file) == USER


@functools.cache
def users_classes(kind: type) -> list[type]:
    def is_users(base: type) -> bool:
        codes = [member.__code__ for member in vars(base).values() if type(member) is FunctionType]
        files = [code.co_filename for code in codes if not code.co_filename.startswith("<string")]
        return USER in map(author_of, files) or is_users_module(sys.modules.get(base.__module__))

    return list(filter(is_users, kind.__mro__))


def outer_variables(function: FunctionType) -> list[object]:
    """The values of the globals, defaults and closure that a function uses."""
    values = [function.__globals__.get(name) for name in _operands(function.__code__, ("_GLOBAL",))]
    values.append(function.__defaults__)
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # Not assigned yet.
            values.append(None)
    return values


@functools.cache
def _attribute_names(code: CodeType) -> _Names:
    """A string may be an argument of `getattr`."""
    return frozenset(_operands(code, ("_ATTR", "_METHOD", "LOAD_CONST")))


@functools.cache
def _operands(code: CodeType, endings: tuple[str, ...]) -> tuple[str, ...]:
    names = [each.argval for each in dis.get_instructions(code) if each.opname.endswith(endings)]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _operands(constant, endings)
    return tuple(dict.fromkeys(name for name in names if type(name) is str))
