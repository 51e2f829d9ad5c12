"""Imports that happen during a simulation, and names that were imported before it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import compress
from types import ModuleType
from typing import Any

from ..importing import around_imports
from ..patches import Patches
from ..torchlib.private import unset_fake_temporarily

_KEEP_ORIGINALS = __name__.partition(".")[0] + "."
_members = vars(ModuleType)["__dict__"].__get__  # `vars` would load a lazy module.


class _Depth(threading.local):
    imports = 0


def import_for_real(
    patches: Patches, after_import: Callable[[], None], unless: Callable[[Any], bool]
) -> None:
    """What a module makes as it is imported may outlive the simulation, so its tensors are real.

    A module for whose spec `unless` holds is simulated, except within the import of one that is not.
    `after_import` waits for the outermost import, when no module can still copy a patched name for good.
    """
    depth = _Depth()

    def wrap(load: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def load_for_real(spec: Any) -> Any:
            if not depth.imports and unless(spec):
                return load(spec)
            depth.imports += 1
            try:
                with unset_fake_temporarily():
                    module = load(spec)
                    if depth.imports == 1:
                        after_import()
                    return module
            finally:
                depth.imports -= 1

        return load_for_real

    around_imports(patches, wrap)


class Replacements:
    """Replaces functions under every name that a module has for them, as after `from x import f`.

    A module that is imported meanwhile keeps the replacement, which must therefore work at any time.
    """

    def __init__(self, replacements: Mapping[Any, object]) -> None:
        self._by_id = {id(function): replacement for function, replacement in replacements.items()}
        # Searching every module is slow, so one is searched again only if it has changed size.
        self._found: dict[str, tuple[tuple[int, int], list[str]]] = {}
        self._versions: tuple[list[int], list[int]] | None = None  # Those of all modules, at the last search.
        self._names: list[tuple[str, str]] = []

    def apply(self, patches: Patches) -> None:
        if not self._by_id:
            return
        values = list(sys.modules.values())
        modules = compress(values, map(partial(type.__subclasscheck__, ModuleType), map(type, values)))
        if (versions := (list(map(id, values)), list(map(len, map(_members, modules))))) != self._versions:
            self._versions, self._names = versions, list(self._search())
        for name, key in self._names:
            module = sys.modules[name]
            if (replacement := self._by_id.get(id(_members(module).get(key)))) is not None:
                patches.set(module, key, replacement)

    def _search(self) -> Iterator[tuple[str, str]]:
        for name, module in list(sys.modules.items()):
            if issubclass(type(module), ModuleType) and not name.startswith(_KEEP_ORIGINALS):
                members = _members(module)
                version = (id(module), len(members))
                if name not in self._found or self._found[name][0] != version:
                    keys = [key for key, value in list(members.items()) if id(value) in self._by_id]
                    self._found[name] = (version, keys)
                yield from ((name, key) for key in self._found[name][1])
