"""Inductor's generated code allocates its buffers without going through the dispatcher."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..patches import Patches
from .private import INDUCTOR_ALLOCATORS, inductor_allocators, uncompiled


def report_buffers(patches: Patches, report: Callable[[Any], None]) -> None:
    for name in INDUCTOR_ALLOCATORS:
        patches.add(inductor_allocators, f"_{name}", partial(_replace, name, report))


def _replace(name: str, report: Callable[[Any], None]) -> Callable[[], None]:
    original = getattr(inductor_allocators, f"_{name}")
    reporting = _reporting(original, report)
    _rebind(name, original, reporting)
    return partial(_rebind, name, reporting, original)


def _reporting(allocate: Callable[..., Any], report: Callable[[Any], None]) -> Callable[..., Any]:
    @uncompiled
    def allocate_and_report(*args: Any) -> Any:
        tensor = allocate(*args)
        report(tensor)
        return tensor

    return allocate_and_report


def _rebind(name: str, old: object, new: object) -> None:
    setattr(inductor_allocators, f"_{name}", new)
    # A generated module binds the allocator when it is loaded, which may be before or during tracking.
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    for module in cache.modules if cache else ():
        if vars(module).get(name) is old:
            setattr(module, name, new)
