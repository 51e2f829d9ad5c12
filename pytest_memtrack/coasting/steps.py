"""Counts a script's steps, and stops it once it has taken enough."""

from __future__ import annotations

import functools
import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

from torch import cuda
from torch.compiler import is_dynamo_compiling
from torch.optim import Optimizer
from torch.optim import optimizer as optimizers

from ..patches import Patches
from ..torchlib.engine import around_backward
from ..torchlib.private import uncompiled, uncompiled_wrapper
from ..tracker import Tracker

_PATIENCE = 10  # Steps of one optimizer for each of another's, as a GAN's critic takes five.
CALLS_WITHOUT_OPTIMIZER = 2_000  # Enough to decode a long answer.


class StepCounter:
    """A script may have several optimizers, and the last of them ends a step."""

    def __init__(self, patches: Patches, steps: int, stop: Callable[[], object]) -> None:
        """Calls `stop` after that many steps, or never if that is zero."""
        self._steps, self._stop = steps or math.inf, stop
        self.taken = 0  # By the job as a whole: a later stage's optimizer goes on counting.
        self.calls = 0  # Outermost calls of modules.
        self.has_optimizer = False
        self.on_step: Callable[[Optimizer], object] = lambda optimizer: None
        self._passes = 0  # Backward passes that have begun.
        self._depth = 0
        # For each optimizer: its steps, the job's steps at its last, and the pass before that.
        self._counts = weakref.WeakKeyDictionary[Optimizer, tuple[int, int, int]]()
        patches.wrap(Optimizer, "__init__", self._around_init)
        patches.hook(optimizers.register_optimizer_step_post_hook, self._after_step)
        around_backward(patches, self._around_backward)
        # A captured backward pass runs again only as a replay.
        patches.wrap(cuda.CUDAGraph, "replay", self._around_backward)

    def count_calls(self, patches: Patches, tracker: Tracker) -> None:
        """So that a script with no optimizer is stopped too."""
        patches.wrap(tracker._running("count_calls").steps, "before_call", self._around_call)

    def status(self) -> str:
        if not self.has_optimizer and self.calls:
            return f"call {self.calls:,}"
        return f"step {self.taken:,}" if self._steps == math.inf else f"{self.taken} of {self._steps} steps"

    def _around_init(self, initialise: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(initialise)
        def init(optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> None:
            initialise(optimizer, *args, **kwargs)
            self._counts[optimizer], self.has_optimizer = (0, self.taken, -1), True

        return init

    def _around_call(self, before_call: Callable[[Any], None]) -> Callable[[Any], None]:
        def counted(module_node: Any) -> None:
            if not self.has_optimizer and self.calls >= max(self._steps, CALLS_WITHOUT_OPTIMIZER):
                self._stop()
            self.calls += 1
            before_call(module_node)

        return counted

    @uncompiled
    def _after_step(self, optimizer: Optimizer, *arguments: object) -> None:
        if is_dynamo_compiling():
            return
        if not self._passes and all(group.get("lr") == 0 for group in optimizer.param_groups):
            return  # Distributed checkpoints make an optimizer's state like this.
        steps, last_step, last_pass = self._counts.get(optimizer, (0, self.taken, -1))
        # Several calls after one pass are one step. Without backward, there are only calls to count.
        if last_pass == self._passes and self._passes:
            return
        is_new = last_step == self.taken  # If not, another optimizer has already counted this step.
        self.taken += is_new
        self._counts[optimizer] = (steps + 1, self.taken, self._passes)
        if is_new:
            self.on_step(optimizer)
        # DeepSpeed calls step() for each slice of the parameters, so this may not be the last call.
        may_go_on = self._depth or "deepspeed" in sys.modules
        if min(steps for steps, _, _ in self._counts.values()) >= self._steps and not may_go_on:
            self._stop()

    def _around_backward(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        @uncompiled_wrapper
        def backward(*args: Any, **kwargs: Any) -> Any:
            if not self._depth:
                counts = [steps for steps, _, _ in self._counts.values()]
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
