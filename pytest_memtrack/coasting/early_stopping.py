"""Keeps a job from stopping early for want of progress, which would leave out its later stages."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from ..importing import when_imported
from ..patches import Patches
from ..simulation.values.backing import Backing
from ..torchlib.engine import around_backward
from ..torchlib.private import uncompiled_wrapper

_FALL = 0.03  # So the placeholder stays above a half for millions of passes.


def keep_training(patches: Patches) -> None:
    patches.set(Backing, "latest_placeholder", 1.0)
    around_backward(patches, functools.partial(_lowering_the_loss, itertools.count(1)))

    # These may also watch a metric that should rise, such as an accuracy, and nothing makes that one rise.
    def never_stop(owner: str, check: str) -> Callable[[Any], None]:
        return lambda module: patches.set(getattr(module, owner), check, lambda *args, **kwargs: None)

    lightning = never_stop("EarlyStopping", "_run_early_stopping_check")
    when_imported(
        patches,
        {
            "lightning.pytorch.callbacks.early_stopping": lightning,
            "pytorch_lightning.callbacks.early_stopping": lightning,
            "transformers.trainer_callback": never_stop("EarlyStoppingCallback", "check_metric_value"),
        },
    )


def _lowering_the_loss(passes: itertools.count[int], run: Callable[..., Any]) -> Callable[..., Any]:
    """By a logarithm, so that the gain from one epoch to the next does not depend on their length."""

    @functools.wraps(run)
    @uncompiled_wrapper
    def backward(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        Backing.latest_placeholder = 1 - _FALL * math.log(next(passes))
        return run(*args, **kwargs)

    return backward
