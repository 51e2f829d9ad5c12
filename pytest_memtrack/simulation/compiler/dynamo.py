"""Has Dynamo take simulated tensors for real ones. These patches last only while it compiles."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch._dynamo import trace_rules
from torch._dynamo.variables import TorchInGraphFunctionVariable, builder, nn_module
from torch._dynamo.variables.optimizer import OptimizerVariable
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.fx.experimental import proxy_tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ...patches import Patches
from ..ops.mode import SimulationMode
from ..state import Current
from ..tensors.tensor import SimulatedTensor

_CPU = torch.device("cpu")


def patch(patches: Patches, mode: SimulationMode) -> None:
    patches.enter_context(mode.unseen())  # What the compiler does to its examples is no part of the run.
    wrappers = builder.VariableBuilder._type_dispatch()
    patches.within(
        wrappers, "tensors", lambda: mock.patch.dict(wrappers, {SimulatedTensor: wrappers[torch.Tensor]})
    )
    patches.wrap(builder, "infer_subclass_type", _as_plain_tensor)
    # These make an optimizer's state and a lazy module's parameters, for real.
    patches.wrap(OptimizerVariable, "call_method", _in_the_run(mode))
    patches.wrap(nn_module, "initialize_lazy_module", _in_the_run(mode))
    if Current.run.card is not None:
        rules = trace_rules.get_torch_obj_rule_map()
        rules[torch.tensor] = TorchInGraphFunctionVariable  # It has been replaced, for good.
        # Tracing computes constants of one element for real, on their device.
        patches.set(FakeTensorMode, "avoid_device_init", True)
        patches.set(proxy_tensor, "unset_fake_temporarily", real_on_the_cpu)


def _as_plain_tensor(infer_subclass_type: Any) -> Any:
    return lambda value: None if type(value) is SimulatedTensor else infer_subclass_type(value)


@contextmanager
def _in_the_run(mode: SimulationMode) -> Iterator[None]:
    before, mode.thread.unseen = mode.thread.unseen, False
    try:
        with mode:
            yield
    finally:
        mode.thread.unseen = before


class _OnTheCpu(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(torch.device, lambda d: _CPU if d.type == "cuda" else d, (args, kwargs))
        return func(*args, **kwargs or {})


@contextmanager
def real_on_the_cpu() -> Iterator[None]:
    with unset_fake_temporarily(), _OnTheCpu():  # type: ignore[no-untyped-call]
        yield
