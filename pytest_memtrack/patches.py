"""Every change that this package makes to torch, Python or a library goes through here, and is listed."""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

Undo = Callable[[], object]


class Patch:
    """One change, to the attribute or setting `name` of `owner`."""

    def __init__(self, owner: object, name: str, apply: Callable[[], Undo]) -> None:
        self.owner, self.name, self.apply = owner, name, apply
        self.undo = apply()

    def __repr__(self) -> str:
        return f"{getattr(self.owner, '__name__', type(self.owner).__name__)}.{self.name}"


# The patches in force. Those that change the same thing are layers, innermost first.
_layers: dict[tuple[int, str], list[Patch]] = {}
_lock = threading.RLock()


def active_patches() -> list[Patch]:
    with _lock:
        return [patch for layers in _layers.values() for patch in layers]


def _remove(patch: Patch) -> None:
    """Layers above it come off and go back on, so that patches can end in any order."""
    with _lock:
        key = (id(patch.owner), patch.name)
        layers = _layers[key]
        position = layers.index(patch)
        for layer in reversed(layers[position:]):
            layer.undo()
        del layers[position]
        for layer in layers[position:]:
            layer.undo = layer.apply()
        if not layers:
            del _layers[key]


def _new_lock() -> None:
    """Another thread may have held it when the process forked."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


class Patches(ExitStack):
    """An exit stack of patches, which last until it is closed."""

    def add(self, owner: object, name: str, apply: Callable[[], Undo]) -> None:
        """`apply` makes a change and returns what undoes it. It may be called again after that."""
        with _lock:
            patch = Patch(owner, name, apply)
            _layers.setdefault((id(owner), name), []).append(patch)
        self.callback(_remove, patch)

    def set(self, owner: Any, name: str, value: object) -> None:
        self.add(owner, name, partial(_assign, owner, name, value))

    def update(self, owner: Any, /, **values: object) -> None:
        for name, value in values.items():
            self.set(owner, name, value)

    def wrap(self, owner: Any, name: str, wrapper: Callable[[Any], object]) -> None:
        """Replace an attribute with `wrapper(its present value)`."""
        self.add(owner, name, lambda: _assign(owner, name, wrapper(getattr(owner, name))))

    def append(self, owner: Any, name: str, item: object) -> None:
        """Add an item to the list that is an attribute of `owner`."""

        def apply() -> Undo:
            items = getattr(owner, name)
            items.append(item)
            return lambda: item in items and items.remove(item)  # Its owner may have cleared it.

        self.add(owner, name, apply)

    def hook(self, register: Callable[[Any], Any], hook: object) -> None:
        """Call one of torch's `register_..._hook` functions."""
        self.add(hook, register.__name__, lambda: register(hook).remove)

    def setting(self, read: Callable[[], Any], write: Callable[[Any], object], value: object) -> None:
        """Change process-wide state that has a getter and a setter."""

        def apply() -> Undo:
            undo = partial(write, read())
            write(value)
            return undo

        self.add(inspect.getmodule(write), write.__name__, apply)

    def environ(self, name: str, value: str) -> None:
        def apply() -> Undo:
            before = os.environ.get(name)
            os.environ[name] = value
            return lambda: os.environ.pop(name, None) if before is None else os.environ.update({name: before})

        self.add(os.environ, name, apply)

    def within(self, owner: object, name: str, context: Callable[[], AbstractContextManager[Any]]) -> None:
        """Make a change that a context manager makes and undoes."""

        def apply() -> Undo:
            stack = ExitStack()
            stack.enter_context(context())
            return stack.close

        self.add(owner, name, apply)


def restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _assign(owner: Any, name: str, value: object) -> Undo:
    undo: Undo
    # Such as a function's `__code__`, or a builtin's `__module__`.
    if inspect.isdatadescriptor(getattr(type(owner), name, None)) or not hasattr(owner, "__dict__"):
        undo = partial(setattr, owner, name, getattr(owner, name))
    elif name in vars(owner):
        undo = partial(setattr, owner, name, vars(owner)[name])
    else:
        undo = partial(delattr, owner, name)
    if inspect.ismodule(owner) and inspect.isfunction(value) and "<locals>" in value.__qualname__:
        value.__module__, value.__qualname__ = owner.__name__, name  # Where pickle will look for it.
    setattr(owner, name, value)
    return undo


class SharedPatches:
    """Patches that are installed for their first user, and taken off when the last has left."""

    def __init__(self, install: Callable[[Patches], None]) -> None:
        self.users: tuple[Any, ...] = ()
        self._install = install
        self._patches = Patches()

    def join(self, user: object) -> None:
        with _lock:
            if not self.users:
                with ExitStack() as on_error:
                    self._install(on_error.enter_context(self._patches))  # More may be added later.
                    on_error.pop_all()
            self.users = (*self.users, user)

    def leave(self, user: object) -> None:
        with _lock:
            self.users = tuple(other for other in self.users if other is not user)
            if not self.users:
                self._patches.close()

    @contextmanager
    def used_by(self, user: object) -> Iterator[None]:
        self.join(user)
        try:
            yield
        finally:
            self.leave(user)
