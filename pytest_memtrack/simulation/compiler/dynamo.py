"""Lets Dynamo compile for a simulated GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch._dynamo import guards, trace_rules
from torch._dynamo.variables import TorchInGraphFunctionVariable, ctx_manager, nn_module
from torch._dynamo.variables.optimizer import OptimizerVariable
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.fx.experimental import proxy_tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ...patches import Patches
from ..ops.mode import SimulationMode
from ..real_classes import hide_from_compiler
from ..state import Current

_CPU = torch.device("cpu")


def use_simulated_streams(patches: Patches) -> None:
    if Current.run.card is not None:  # What compiled code calls to make them.
        patches.update(
            torch._dynamo.utils,
            build_stream=lambda args, kwargs: torch.Stream(*args, **kwargs),
            build_event=lambda args, kwargs: torch.Event(*args, **kwargs),
        )


def while_compiling(patches: Patches, mode: SimulationMode) -> None:
    patches.enter_context(mode.unseen())  # What the compiler does to its examples is no part of the run.
    # These make an optimizer's state and a lazy module's parameters, for real.
    patches.wrap(OptimizerVariable, "call_method", _in_the_run(mode))
    patches.wrap(nn_module, "initialize_lazy_module", _in_the_run(mode))
    hide_from_compiler(patches)
    patches.set(guards, "deepcopy", _copy_sharing_ranks)
    if Current.run.card is not None:
        rules = trace_rules.get_torch_obj_rule_map()
        rules[torch.tensor] = TorchInGraphFunctionVariable  # `torch.tensor` is our wrapper by now.
        patches.set(torch.cuda.get_device_properties, "_dynamo_marked_constant", True)
        patches.update(
            ctx_manager.CUDADeviceVariable,
            _exchange_fn=staticmethod(torch.cuda._exchange_device),
            _maybe_exchange_fn=staticmethod(torch.cuda._maybe_exchange_device),
        )
        # Tracing computes constants of one element for real, on their device.
        patches.set(FakeTensorMode, "avoid_device_init", True)
        patches.set(proxy_tensor, "unset_fake_temporarily", real_on_the_cpu)


def _copy_sharing_ranks(value: Any) -> Any:
    """A guard copies each DTensor's mesh, and would visit each rank in its tuple only to keep that tuple."""
    mesh = getattr(value, "mesh", None)
    ranks = [getattr(each, "_flatten_rank_map", ()) for each in (mesh, getattr(mesh, "_root_mesh", None))]
    return deepcopy(value, {id(each): each for each in ranks})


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
