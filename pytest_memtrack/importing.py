"""Hooks into Python's imports."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .patches import Patches

Load = Callable[[Any], Any]  # Runs the module that a spec describes, and returns it.


def around_imports(patches: Patches, wrapper: Callable[[Load], Load]) -> None:
    patches.wrap(sys.modules["importlib._bootstrap"], "_load_unlocked", wrapper)


def when_imported(patches: Patches, waiting: dict[str, Callable[[ModuleType], None]]) -> None:
    """Calls each function once with the module of that name: now, or when something has imported it."""
    for name in waiting.keys() & sys.modules.keys():
        waiting.pop(name)(sys.modules[name])

    def then_patch(load: Load) -> Load:
        def load_and_patch(spec: Any) -> Any:
            module = load(spec)
            if spec.name in waiting:
                waiting.pop(spec.name)(module)
            return module

        return load_and_patch

    around_imports(patches, then_patch)


def importing_packages() -> set[str]:
    """The top-level names of the modules that this thread is in the middle of importing."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    specs = (frame.f_locals["spec"] for frame in frames if frame.f_code.co_name == "_load_unlocked")
    return {spec.name.partition(".")[0] for spec in specs}
