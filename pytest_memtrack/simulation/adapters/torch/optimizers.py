"""Notices an optimizer that never steps, whose state would be missing from the figures."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_pre_hook

from ....runtime.frames import calling_lines
from ....torchlib.engine import around_backward
from ...values.caveats import Caveats
from ..base import SimulationAdapter


@dataclass
class _Idle:
    optimizer: weakref.ref[Optimizer]
    note: str


class Optimizers(SimulationAdapter):
    library = "torch.optim"

    def patch(self, library: ModuleType) -> None:
        self._idle: dict[str, _Idle] = {}  # By the topic of its note.
        self._made = 0
        self._any_stepped = False
        self.patches.wrap(Optimizer, "add_param_group", self._watching)
        around_backward(self.patches, self._then_look)
        self.patches.hook(register_optimizer_step_pre_hook, self._stepping)

    def _watching(self, add_param_group: Any) -> Any:
        def add(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
            if not optimizer.param_groups:
                self._made += 1
                self._idle[f"optimizer {self._made}"] = _Idle(
                    weakref.ref(optimizer),
                    f"The {type(optimizer).__name__} made at {calling_lines()[-1]} had gradients to apply "
                    "but never stepped, so these figures lack its state and its step.",
                )
            return add_param_group(optimizer, *args, **kwargs)

        return add

    def _then_look(self, run_backward: Any) -> Any:
        def run(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            result = run_backward(*args, **kwargs)
            for topic, idle in list(self._idle.items()):
                if (optimizer := idle.optimizer()) is not None and self._has_gradients(optimizer):
                    Caveats.current.idle_optimizers[topic] = idle.note
            return result

        return run

    def _has_gradients(self, optimizer: Optimizer) -> bool:
        """Master copies of the weights, as in DeepSpeed, are given their gradients only for the step."""
        tensors = [tensor for group in optimizer.param_groups for tensor in group["params"]]
        if not self._any_stepped and not any(isinstance(tensor, torch.nn.Parameter) for tensor in tensors):
            return any(tensor.requires_grad for tensor in tensors)
        return any(tensor.is_leaf and tensor.grad is not None for tensor in tensors)

    def _stepping(self, optimizer: Optimizer, *arguments: object) -> None:
        self._any_stepped = True
        # A wrapper such as SAM shares its groups with the optimizer that steps for it.
        groups = set(map(id, optimizer.param_groups))
        for topic, idle in list(self._idle.items()):
            other = idle.optimizer()
            if other is not None and (other is optimizer or groups.issuperset(map(id, other.param_groups))):
                del self._idle[topic]
                Caveats.current.idle_optimizers.pop(topic, None)
