"""Shortens what a training loop does to every module or parameter in each step.

Those chores are most of a skipped step, and any of them that read `.grad` would call in its promise.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.compiler import is_dynamo_compiling
from torch.nn.utils import clip_grad

from ..patches import Patches
from ..torchlib.private import uncompiled_wrapper
from .gradients import Gradients
from .module_tree import parameters_of

_Method = Callable[..., Any]


class Chores:
    def __init__(self, gradients: Gradients) -> None:
        self._gradients = gradients
        self._counts: dict[object, int] = {}
        self._is_logging = False

    def install(self, patches: Patches) -> None:
        """Before the script imports these names."""
        for owner in (clip_grad, torch.nn.utils):
            patches.wrap(owner, "clip_grad_norm_", _shortened(self._clip))

    def install_methods(self, patches: Patches) -> None:
        """At the first skipped call, when the job's libraries have been imported."""
        patches.wrap(nn.Module, "train", _shortened(_train))
        for kind in (nn.Module, torch.optim.Optimizer):
            patches.wrap(kind, "zero_grad", _shortened(self._zero_grad))
        for module, owner, name, short in (
            ("accelerate.accelerator", "Accelerator", "clip_grad_norm_", self._clip_in_accelerate),
            ("transformers.trainer", "Trainer", "floating_point_ops", self._log_flops),
            ("transformers.modeling_utils", "ModuleUtilsMixin", "num_parameters", self._count_parameters),
        ):
            if hasattr(cls := getattr(sys.modules.get(module), owner, None), name):
                patches.wrap(cls, name, _shortened(short))

    def _zero_grad(self, run: _Method, owner: Any, *args: Any, **kwargs: Any) -> Any:
        if self._gradients.promise is not None and all((*args, *kwargs.values())):  # `set_to_none`.
            if isinstance(owner, nn.Module):
                parameters = parameters_of(owner)
            else:
                parameters = [each for group in owner.param_groups for each in group["params"]]
            if self._gradients.are_all_promised(parameters):
                return self._gradients.forgive()
        return run(owner, *args, **kwargs)

    def _clip(self, run: _Method, parameters: Any, *args: Any, **kwargs: Any) -> Any:
        """It takes next to no memory, and has run in full before. One unknown gradient hides the norm."""
        promise = self._gradients.promise
        if promise is None or isinstance(parameters, torch.Tensor):
            return run(parameters, *args, **kwargs)
        others = []
        for parameter in parameters:
            if id(parameter) in promise.ids:
                return self._gradients.unknown_scalar(promise.forms[0])
            others.append(parameter)
        return run(others, *args, **kwargs)

    def _clip_in_accelerate(self, run: _Method, accelerator: Any, *args: Any, **kwargs: Any) -> Any:
        clip = functools.partial(run, accelerator)
        unscales = getattr(accelerator, "scaler", None) is not None
        return clip(*args, **kwargs) if unscales else self._clip(clip, *args, **kwargs)

    def _log_flops(self, run: _Method, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        """Trainer counts the parameters for this in each step. They change only with a step that runs."""
        if self._gradients.promise is None:
            self._counts.clear()
        self._is_logging = True
        try:
            return run(trainer, *args, **kwargs)
        finally:
            self._is_logging = False

    def _count_parameters(self, run: _Method, model: nn.Module, *args: Any, **kwargs: Any) -> Any:
        key = (id(model), *args, *kwargs.items())
        if not self._is_logging:
            return run(model, *args, **kwargs)
        if key not in self._counts:
            self._counts[key] = run(model, *args, **kwargs)
        return self._counts[key]


def _train(run: _Method, root: nn.Module, mode: bool = True) -> Any:
    """Assigning the mode is slow, and a trainer does it in each step. A subclass's own `train` still runs."""
    usual = nn.Module.train
    pending: list[Any] = [root]
    while pending:
        module = pending.pop()
        if module is not root and getattr(module.train, "__func__", None) is not usual:
            module.train(mode)
        elif module.training is not mode:
            run(module, mode)
        elif children := module._modules:
            pending += [child for child in reversed(list(children.values())) if child is not None]
    return root


def _shortened(short: _Method) -> Callable[[_Method], _Method]:
    """`short` is given the original first."""
    uncompiled_wrapper(getattr(short, "__func__", short))

    def wrap(run: _Method) -> _Method:
        @functools.wraps(run)
        @uncompiled_wrapper
        def shortened(*args: Any, **kwargs: Any) -> Any:
            return run(*args, **kwargs) if is_dynamo_compiling() else short(run, *args, **kwargs)

        return shortened

    return wrap
