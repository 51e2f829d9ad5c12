"""What a run leaves in its process: whether that can serve another, and what a fork need not import."""

from __future__ import annotations

import importlib
import os
import sys
import sysconfig
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ..distributed import torchrun
from ..importing import importing_packages
from ..patches import Patches

_LAUNCHER_VARIABLES = torchrun.SCHEDULER_NAMES.union(torchrun.variables(0, 1))
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_MAPPING_MODULES = ("os", "collections", "_collections_abc")  # Between os.environ and whoever reads it.
_KEEP_NOTHING = ("torch", "pytest_memtrack")


class Traces:
    """Watches until `patches` is closed."""

    def __init__(self, patches: Patches) -> None:
        from ..torchlib.c10d import on_any_group

        self._modules = set(sys.modules)
        self._environment = _environment()
        self._read_launcher = False
        self.read_by_imports: set[str] = set()  # Variables.
        self._groups: weakref.WeakSet[object] = weakref.WeakSet()
        self._harmless: list[str] | None = None
        self._own_groups: weakref.WeakSet[object] = weakref.WeakSet()  # Not made by torch or by us.
        patches.wrap(type(os.environ), "__getitem__", self._watching)
        on_any_group(patches, self._on_group)

    def _on_group(self, group: object) -> None:
        self._groups.add(group)
        modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
        maker = next(name for name in modules if "c10d" not in name and name != __name__)
        if maker.partition(".")[0] not in _KEEP_NOTHING:
            self._own_groups.add(group)

    def certain(self) -> bool:
        """A library has looked for a launcher, or kept a group that it made. Garbage may hold torch's."""
        return self._read_launcher or bool(self._own_groups)

    def clean(self) -> bool:
        """No library has looked for a launcher, kept a process group or set a variable."""
        nothing_set = _environment().items() <= self._environment.items()
        return nothing_set and not self._read_launcher and not self._groups

    def harmless_imports(self) -> list[str]:
        """The libraries' modules that would have come out the same if imported before the test."""
        return self._new_modules() if self._harmless is None else self._harmless

    def _new_modules(self) -> list[str]:
        return [
            name
            for name, module in list(sys.modules.items())
            if name not in self._modules
            and str(getattr(module, "__dict__", {}).get("__file__")).startswith(_LIBRARY_FOLDERS)
        ]

    def _watching(self, read: Callable[[Any, str], str]) -> Callable[[Any, str], str]:
        def read_variable(environ: Any, name: str) -> str:
            value = None
            try:
                return (value := read(environ, name))
            finally:
                if environ is os.environ and isinstance(name, str):  # `subprocess` also tries b"PATH".
                    self._on_read(name, value)

        return read_variable

    def _on_read(self, name: str, value: str | None) -> None:
        frames = [sys._getframe(2)]
        while (caller := frames[-1].f_back) is not None:
            frames.append(caller)
        packages = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames)
        if next(package for package in packages if package not in _MAPPING_MODULES) in _KEEP_NOTHING:
            return
        self._read_launcher |= name in _LAUNCHER_VARIABLES
        importing = importing_packages()
        if importing:
            self.read_by_imports.add(str.__str__(name))  # It may be the member of an enum.
        differs = name in _LAUNCHER_VARIABLES or value != self._environment.get(name)
        if importing and differs and self._harmless is None:  # Any later import may build on what was read.
            self._harmless = [new for new in self._new_modules() if new.partition(".")[0] not in importing]


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


def preload(names: Iterable[str]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The test has reported them.
        for name in names:
            with suppress(Exception):  # The next test that needs it meets the error itself.
                importlib.import_module(name)
