"""What the compiler allocates where no dispatch mode sees it: Inductor's buffers, and optimizer state."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._dynamo.variables.optimizer import OptimizerVariable
from torch.utils._pytree import tree_leaves

from ..patches import Patches
from .ops import tensors_in
from .private import INDUCTOR_ALLOCATORS, inductor_allocators, uncompiled

_reporters: list[Callable[[Any], None]] = []


def report_buffers(patches: Patches, report: Callable[[Any], None]) -> None:
    for name in INDUCTOR_ALLOCATORS:
        patches.add(inductor_allocators, f"_{name}", partial(_replace, name, report))
    patches.append(sys.modules[__name__], "_reporters", report)
    patches.wrap(OptimizerVariable, "call_method", _reporting_state)


def report_allocation(tensor: torch.Tensor) -> None:
    for report in _reporters:
        report(tensor)


def _reporting_state(call_method: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo makes the state of an optimizer for real, while it traces the first step."""

    def call_and_report(variable: Any, *args: Any, **kwargs: Any) -> Any:
        state = variable.value.state
        before = set(map(id, state))
        result = call_method(variable, *args, **kwargs)
        new = tree_leaves([values for key, values in state.items() if id(key) not in before])
        with torch._guards.tracing(None):
            for tensor in tensors_in(new):
                report_allocation(tensor)
        return result

    return call_and_report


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
