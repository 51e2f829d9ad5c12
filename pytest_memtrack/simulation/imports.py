"""Imports that happen during a simulation, and names that were imported before it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from ..patches import Patches
from ..torchlib.private import unset_fake_temporarily

_KEEP_ORIGINALS = ("_io", "posix", __name__.partition(".")[0] + ".")


class _Depth(threading.local):
    imports = 0


def import_for_real(patches: Patches, after_import: Callable[[], None]) -> None:
    """What a module makes as it is imported outlives the simulation, so its tensors are real.

    `after_import` waits for the outermost import, when no module can still copy a patched name for good.
    """
    depth = _Depth()

    def wrap(load: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def load_for_real(spec: Any) -> Any:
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

    patches.wrap(sys.modules["importlib._bootstrap"], "_load_unlocked", wrap)


def replace_everywhere(patches: Patches, replacements: Mapping[Any, object]) -> None:
    """Replace functions under every name that a module has for them, as after `from os import remove`.

    A module that is imported meanwhile keeps the replacement, which must therefore work at any time.
    """
    by_id = {id(function): replacement for function, replacement in replacements.items()}
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and not name.startswith(_KEEP_ORIGINALS):
            names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module.
            if not by_id.keys().isdisjoint(map(id, list(names.values()))):
                for key, value in list(names.items()):
                    if id(value) in by_id:
                        patches.set(module, key, by_id[id(value)])
