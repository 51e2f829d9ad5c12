"""Notices what would leave an optimizer's state out of the figures, such as its never stepping."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_pre_hook

from ....runtime.adapter import handles
from ....runtime.frames import calling_lines
from ....torchlib.engine import around_backward
from ....torchlib.fakes import is_fake
from ....torchlib.ops import Args, Kwargs, Op
from ....torchlib.private import by_identity
from ...values import values
from ...values.backing import backing
from ...values.caveats import Basis, Caveats
from ..base import SimulationAdapter


@dataclass
class _Idle:
    optimizer: weakref.ref[Optimizer]
    note: str


class Optimizers(SimulationAdapter):
    library = "torch.optim"

    def patch(self, library: ModuleType) -> None:
        self._idle: dict[str, _Idle] = {}  # By the topic of its note.
        # The ids of each one's tensors. `swap_tensors` refuses a tensor that has a weak reference.
        self._listed = by_identity()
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
            result = add_param_group(optimizer, *args, **kwargs)
            self._listed.setdefault(optimizer, set()).update(map(id, optimizer.param_groups[-1]["params"]))
            return result

        return add

    @handles("equal")
    def _tell_weights_apart(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """Placeholders are all equal, so Lightning would not add a weight shaped like a listed one."""
        if not any(id(each) in listed for listed in self._listed.values() for each in args):
            return NotImplemented
        if not all(is_fake(each) and backing(each).weights for each in args) or all(
            map(values.is_known, args)
        ):
            return NotImplemented
        Caveats.current.guessed(Basis.NO_MATCH)
        return bool(args[0].data_ptr() == args[1].data_ptr() and args[0].shape == args[1].shape)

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
