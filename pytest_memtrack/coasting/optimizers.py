"""Skips the clipping and the optimizer step that follow a skipped backward pass."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.nn.utils import clip_grad
from torch.optim import Optimizer
from torch.optim import optimizer as optimizers

from ..patches import Patches
from ..torchlib.private import uncompiled, uncompiled_wrapper
from .gauge import Watch
from .gradients import Gradients

_MOST_KINDS = 16


class _Steps:
    """What is known of one optimizer's steps."""

    def __init__(self) -> None:
        self.rises: dict[int, int] = {}  # Of the latest step of each kind that ran.
        self.running: tuple[int, Watch] | None = None
        self.hidden: list[tuple[dict[str, Any], list[Any]]] = []  # Each group, and its parameters.


class Optimizers:
    """Only torch's own optimizers are skipped. Others may do more at some steps, as Shampoo does."""

    def __init__(self, gradients: Gradients) -> None:
        self._gradients, self._gauge = gradients, gradients.gauge
        self._steps = weakref.WeakKeyDictionary[Optimizer, _Steps]()

    def install(self, patches: Patches) -> None:
        patches.hook(optimizers.register_optimizer_step_pre_hook, self._before_step)
        patches.hook(optimizers.register_optimizer_step_post_hook, self._after_step)
        for owner, prefix in ((clip_grad, "_"), (torch.nn.utils, "")):
            for name, gradient_of, instead in (
                ("get_total_norm", lambda gradient: gradient, torch.linalg.vector_norm),
                ("clip_grads_with_norm_", lambda parameter: parameter.grad, lambda gradient: None),
            ):
                patches.wrap(owner, prefix + name, functools.partial(self._unless_owed, gradient_of, instead))

    def _unless_owed(
        self, gradient_of: Callable[[Any], Any], instead: Callable[[Any], Any], run: Callable[..., Any]
    ) -> Callable[..., Any]:
        """One owed gradient stands for all: clipping takes next to no memory, and has run in full before."""

        @functools.wraps(run)
        @uncompiled_wrapper
        def thinned(*args: Any, **kwargs: Any) -> Any:
            if args and type(args[0]) is list and not is_dynamo_compiling() and self._gauge.owed:
                first = next((each for each in map(gradient_of, args[0]) if each is not None), None)
                if first is not None and self._gauge.is_owed(first):
                    return instead(first)
            return run(*args, **kwargs)

        return thinned

    @uncompiled
    def _before_step(self, optimizer: Optimizer, args: Any, kwargs: Any) -> Any:
        if is_dynamo_compiling() or not _is_regular(optimizer):
            return None
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if closure is None:
            return self._begin(optimizer)

        @uncompiled_wrapper
        def then_begin() -> Any:  # Lightning runs its forward and backward passes in the closure.
            loss = closure()
            self._begin(optimizer)
            return loss

        return args[:1], {**kwargs, "closure": then_begin}

    @uncompiled
    def _begin(self, optimizer: Optimizer) -> None:
        steps, groups = self._steps.setdefault(optimizer, _Steps()), optimizer.param_groups
        parameters = [parameter for group in groups for parameter in group["params"]]
        switches = [
            bool(value) for group in groups for value in group.values() if isinstance(value, int | float)
        ]
        kind = hash((*self._gradients.lacking(parameters), *switches, len(optimizer.state)))
        rise = steps.rises.get(kind)
        if rise is not None and self._gradients.any_is_owed(parameters) and self._gauge.has_room_for(rise):
            self._gauge.reach(rise)
            steps.hidden = [(group, group["params"]) for group in groups]
            for group in groups:
                group["params"] = []
        else:
            steps.running = (kind, self._gauge.watch())

    @uncompiled
    def _after_step(self, optimizer: Optimizer, *arguments: object) -> None:
        if is_dynamo_compiling() or (steps := self._steps.get(optimizer)) is None:
            return
        for group, parameters in steps.hidden:
            group["params"] = parameters
        if steps.running is not None:
            kind, watch = steps.running
            self._gauge.look()
            if len(steps.rises) >= _MOST_KINDS:
                steps.rises.clear()
            if self._gauge.level() <= watch.entry:  # A step that makes state says nothing of the next.
                steps.rises[kind] = watch.rise
        steps.hidden, steps.running = [], None


def _is_regular(optimizer: Optimizer) -> bool:
    return (
        type(optimizer).step.__module__.startswith("torch.optim.")
        and not isinstance(optimizer, torch.optim.LBFGS)
        and not optimizer._optimizer_step_pre_hooks
        and not optimizer._optimizer_step_post_hooks
    )
