"""With cudnn.benchmark, the first use of a shape in a process tries every algorithm, workspace and all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...torchlib.fakes import is_plain_real
from .cuda_stats import Excursion

NAMES = ("convolution", "_convolution", "convolution_backward")
_searched: set[object] = set()


def after_search(run: Callable[..., Any]) -> Callable[..., Any]:
    """The search gets a run of its own, so `allocated` is the same whichever test comes first."""

    def convolve(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if is_plain_real(args[0]) and args[0].is_cuda and torch.backends.cudnn.benchmark:
            problem = (run, torch.backends.cudnn.deterministic, *map(_describe, args))
            if problem not in _searched:
                _searched.add(problem)
                excursion = Excursion()
                run(*args, **kwargs)
                excursion.discard()
        return run(*args, **kwargs)

    return convolve


def _describe(argument: object) -> object:
    if isinstance(argument, Tensor):
        return argument.shape, argument.stride(), argument.dtype, argument.device
    return tuple(argument) if isinstance(argument, list) else argument
