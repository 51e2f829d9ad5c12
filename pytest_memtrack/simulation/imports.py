"""Imports that happen during a simulation."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from ..patches import Patches
from ..torchlib.private import unset_fake_temporarily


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
