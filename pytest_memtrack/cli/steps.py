"""Stops a script once its optimizers have taken enough steps. Importing this imports torch."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from torch.compiler import is_dynamo_compiling
from torch.optim import Optimizer
from torch.optim import optimizer as optimizers

from ..patches import Patches
from ..torchlib.private import uncompiled


class _Enough(BaseException):
    """Not an Exception, so that a training loop's own error handling lets it through."""


@contextmanager
def stopping_after(steps: int) -> Iterator[None]:
    """A script may have several optimizers, and the last of them ends a step. Zero never stops it."""
    taken = weakref.WeakKeyDictionary[Optimizer, int]()
    under_way: list[int] = []  # A step may call another optimizer's step, or its base class's.

    def counting(initialise: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(initialise)
        def init(optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> None:
            initialise(optimizer, *args, **kwargs)
            taken[optimizer] = 0

        return init

    @uncompiled
    def before(optimizer: Optimizer, *arguments: object) -> None:
        if not is_dynamo_compiling():
            if taken.get(optimizer, 0) >= steps:  # Some other optimizer is never used.
                raise _Enough
            under_way.append(id(optimizer))

    @uncompiled
    def after(optimizer: Optimizer, *arguments: object) -> None:
        if not is_dynamo_compiling():
            under_way.pop()
            if id(optimizer) not in under_way:
                taken[optimizer] = taken.get(optimizer, 0) + 1
            if not under_way and min(taken.values()) >= steps:
                raise _Enough

    with Patches() as patches, suppress(_Enough):
        if steps:
            patches.wrap(Optimizer, "__init__", counting)
            patches.hook(optimizers.register_optimizer_step_pre_hook, before)
            patches.hook(optimizers.register_optimizer_step_post_hook, after)
        yield
