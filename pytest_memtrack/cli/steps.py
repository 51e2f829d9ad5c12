"""Stops a script once its optimizers have taken enough steps. Importing this imports torch."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import cuda
from torch.compiler import is_dynamo_compiling
from torch.optim import Optimizer
from torch.optim import optimizer as optimizers

from ..patches import Patches
from ..torchlib.private import BACKWARD_ENTRY_POINTS, uncompiled, uncompiled_wrapper
from .stop import stoppable

_PATIENCE = 10  # Steps of one optimizer for each of another's, as a GAN's critic takes five.


@contextmanager
def stopping_after(steps: int, on_step: Callable[[int], object] = lambda taken: None) -> Iterator[None]:
    """Zero never stops it. `on_step` is told how many steps have been taken."""
    with Patches() as patches, stoppable() as stop:
        if steps:
            counter = _StepCounter(steps, stop, on_step)
            patches.wrap(Optimizer, "__init__", counter.around_init)
            patches.hook(optimizers.register_optimizer_step_post_hook, counter.after_step)
            # A captured backward pass runs again only as a replay.
            for owner, name in (*BACKWARD_ENTRY_POINTS, (cuda.CUDAGraph, "replay")):
                patches.wrap(owner, name, counter.around_backward)
        yield


class _StepCounter:
    """A script may have several optimizers, and the last of them ends a step."""

    def __init__(self, steps: int, stop: Callable[[], object], on_step: Callable[[int], object]) -> None:
        self._steps, self._stop, self._on_step = steps, stop, on_step
        self._passes = 0  # Backward passes that have begun.
        self._depth = 0
        # For each optimizer, the passes after which it stepped: several calls after one pass are one step.
        self._taken = weakref.WeakKeyDictionary[Optimizer, set[int]]()

    def around_init(self, initialise: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(initialise)
        def init(optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> None:
            initialise(optimizer, *args, **kwargs)
            self._taken[optimizer] = set()

        return init

    @uncompiled
    def after_step(self, optimizer: Optimizer, *arguments: object) -> None:
        if not is_dynamo_compiling():
            # A script that never runs backward has only its calls to count.
            taken = self._taken.setdefault(optimizer, set())
            taken.add(self._passes or -1 - len(taken))
            self._on_step(len(taken))
            # DeepSpeed calls step() for each slice of the parameters, so this may not be the last call.
            if min(map(len, self._taken.values())) >= self._steps and "deepspeed" not in sys.modules:
                self._stop()

    def around_backward(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        @uncompiled_wrapper
        def backward(*args: Any, **kwargs: Any) -> Any:
            if not self._depth:
                counts = [len(taken) for taken in self._taken.values()]
                least, most = min(counts, default=0), max(counts, default=0)
                # An optimizer that is never used is not waited for without end.
                if least >= self._steps or most > max(self._steps, _PATIENCE * (least + 1)):
                    self._stop()
                self._passes += 1
            self._depth += 1
            try:
                return run(*args, **kwargs)
            finally:
                self._depth -= 1

        return backward
