"""Quicker forms of the `nn.Module` methods that visit every submodule.

A trainer calls `train()` and `parameters()` several times in each step, which is a quarter of a skipped one.
These give the same results in the same order, and as lazily. They leave a subclass's own methods in charge.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn
from torch.compiler import is_dynamo_compiling

from ..patches import Patches
from ..torchlib.private import uncompiled_wrapper


def install(patches: Patches) -> None:
    for quick in (named_modules, named_parameters, train):
        patches.wrap(
            nn.Module, quick.__name__, functools.partial(_unless_compiling, uncompiled_wrapper(quick))
        )


def _unless_compiling(quick: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    @uncompiled_wrapper
    def method(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return (original if is_dynamo_compiling() else quick)(module, *args, **kwargs)

    return method


def named_modules(
    root: nn.Module, memo: set[nn.Module] | None = None, prefix: str = "", remove_duplicate: bool = True
) -> Iterator[tuple[str, nn.Module]]:
    """One generator, where torch passes each module up through a generator for each of its ancestors."""
    seen, usual = set() if memo is None else memo, nn.Module.named_modules
    stack: list[tuple[str, Iterator[tuple[str, Any]]]] = [("", iter([(prefix, root)]))]
    while stack:
        stem, children = stack[-1]
        for name, module in children:
            if module is None:
                continue
            path = stem + name
            if getattr(type(module), "named_modules", None) is not usual and len(stack) > 1:
                yield from module.named_modules(seen, path, remove_duplicate)
            elif module not in seen:
                if remove_duplicate:
                    seen.add(module)
                yield path, module
                if below := module._modules:
                    stack.append((path and path + ".", iter(below.items())))
                    break
        else:
            stack.pop()


def named_parameters(
    root: nn.Module, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
) -> Iterator[tuple[str, Any]]:
    seen: dict[int, object] = {}  # By id, since a tensor is hashed in Python.
    modules = (
        root.named_modules(prefix=prefix, remove_duplicate=remove_duplicate) if recurse else [(prefix, root)]
    )
    for path, module in modules:
        for name, parameter in module._parameters.items():
            if parameter is not None and id(parameter) not in seen:
                if remove_duplicate:
                    seen[id(parameter)] = parameter
                yield f"{path}.{name}" if path else name, parameter


def train(module: nn.Module, mode: bool = True) -> nn.Module:
    """It assigns only where the mode changes, since `Module.__setattr__` is slow."""
    if not isinstance(mode, bool):
        raise ValueError(f"The training mode must be True or False, not {mode!r}.")
    if vars(module).get("training") is not mode:
        module.training = mode
    usual = nn.Module.train
    for child in module.children() if module._modules else ():
        if getattr(child.train, "__func__", None) is usual:
            train(child, mode)
        else:
            child.train(mode)
    return module
