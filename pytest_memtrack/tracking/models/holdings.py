"""Finds the tensors, modules and optimizers that any object holds, without running any of its code."""

from __future__ import annotations

import gc
from types import CodeType, FrameType, FunctionType, ModuleType, TracebackType
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

# These lead to the whole process, and so to what earlier tests left.
_GLOBAL = (type, ModuleType, FrameType, TracebackType, CodeType)
_GLOBAL_PACKAGES = ("_pytest", "pytest", "pluggy", "xdist", "logging", "threading", "asyncio", "torch._")
# What a sharding wrapper keeps for itself is claimed by its adapter.
_CLAIMED_ELSEWHERE = ("torch.distributed.fsdp", "torch.distributed._composable")


def holdings(value: object) -> list[Any]:
    """Through containers, attributes, slots and closures, to any depth."""
    found: list[Any] = []
    pending, seen = [value], set()
    closed: dict[type, bool] = {}
    while pending:
        value = pending.pop()
        kind = type(value)
        if id(value) in seen:
            continue
        seen.add(id(value))
        if issubclass(kind, Tensor | nn.Module | Optimizer):
            found.append(value)
        if kind not in closed:
            closed[kind] = _is_closed(kind)
        if kind is FunctionType:  # Not its globals.
            pending += filter(None, _captured(value))
        elif not closed[kind]:
            pending += filter(gc.is_tracked, gc.get_referents(value))  # Numbers and strings are not tracked.
    return found


def _captured(function: Any) -> tuple[object, ...]:
    return function.__closure__, function.__defaults__, function.__kwdefaults__


def _is_closed(kind: type) -> bool:
    if issubclass(kind, nn.Module):
        return False
    package = str(getattr(kind, "__module__", ""))
    return issubclass(kind, (Tensor, *_GLOBAL)) or package.startswith(_GLOBAL_PACKAGES + _CLAIMED_ELSEWHERE)
