"""Keeps early stopping from leaving out a job's later stages.

A placeholder loss never improves. If that may be why a job ended, it is run again with one that falls. That
run counts only if it gets further, since a script may also expect a value of 1, or stop once its loss is low.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from ..importing import when_imported
from ..patches import Patches
from ..simulation.values.backing import Backing
from ..simulation.values.caveats import Caveats
from ..torchlib.engine import around_backward
from ..torchlib.private import uncompiled_wrapper
from .frameworks import running_trainer

_FALL = 0.05
# These may also wait for a metric to rise, and switching them off saves the second run.
_CHECKS = {
    "lightning.pytorch.callbacks.early_stopping": ("EarlyStopping", "_run_early_stopping_check"),
    "pytorch_lightning.callbacks.early_stopping": ("EarlyStopping", "_run_early_stopping_check"),
    "transformers.trainer_callback": ("EarlyStoppingCallback", "check_metric_value"),
}


class EarlyStopping:
    def __init__(self, patches: Patches, *, falling: bool) -> None:
        self._falling, self._passes = falling, 0
        self._is_in_trainer = self._has_looked_before = self._has_evaluated = False
        self._reads = self._decisions = 0  # As of the last backward pass.
        patches.set(Backing, "latest_placeholder", 1.0)
        around_backward(patches, self._around_backward)

        def switch_off(library: Any) -> None:
            callback, check = _CHECKS[library.__name__]
            patches.set(getattr(library, callback), check, lambda *args, **kwargs: None)

        when_imported(patches, dict.fromkeys(_CHECKS, switch_off))

    def on_call(self) -> None:
        self._has_evaluated |= not torch.is_grad_enabled()

    @property
    def may_have_ended_the_job(self) -> bool:
        """The script has looked at its progress since its last pass, and at some time before."""
        return self._has_looked() and self._has_looked_before and not (self._falling or self._is_in_trainer)

    def _has_looked(self) -> bool:
        caveats = Caveats.current
        return caveats.decisions > self._decisions or (self._has_evaluated and caveats.reads > self._reads)

    def _around_backward(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        @uncompiled_wrapper
        def backward(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            self._passes += 1
            if self._passes == 1:
                self._is_in_trainer = running_trainer() is not None
            self._has_looked_before |= self._has_looked()
            self._reads, self._decisions = Caveats.current.reads, Caveats.current.decisions
            self._has_evaluated = False
            if self._falling:  # By a logarithm, the gain in an epoch does not depend on its length.
                Backing.latest_placeholder = 1 - _FALL * math.log(self._passes)
            return run(*args, **kwargs)

        return backward
