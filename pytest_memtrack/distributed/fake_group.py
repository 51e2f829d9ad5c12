"""Fills the gaps in torch's fake process group, so that ordinary training code runs on it unchanged."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch

from ..patches import Patches
from ..torchlib import c10d
from ..torchlib.c10d import undeclared
from ..torchlib.fakes import is_fake
from ..torchlib.ops import tensors_in
from ..torchlib.private import TorchDispatchMode, no_modes, uncompiled, unset_fake_temporarily
from . import broadcasts, objects
from .calls import Call
from .delivery import ONE_BUFFER, Rule


def fill_outputs(call: Call) -> None:
    """Some releases of torch leave outputs uninitialised, and a NaN there can make a loop skip its step."""
    rule = Rule.of(call.kind, call.group, call.arguments)
    inputs = call.outputs if call.kind in ONE_BUFFER else call.inputs
    with c10d.below_autograd(), no_modes():
        if not inputs:
            for output in call.outputs if call.kind != "send" else ():
                output.zero_()
        elif call.kind == "broadcast":
            for output in call.outputs:
                _broadcast(call, output)
        else:
            for output, source, part in rule.sources(call.op_name, call.outputs, inputs):
                rule.fill(output, part(source))


def _broadcast(call: Call, tensor: torch.Tensor) -> None:
    """A real tensor is filled at once, so the sender is not played for floats that may be weights."""
    if broadcasts.is_between_replicas() or (tensor.is_floating_point() and tensor.numel() > 1):
        return
    root = call.arguments["root_rank"]
    if fetch := broadcasts.share_tensor(call.group, root, tensor, lambda: (tensor.cpu().contiguous(), True)):
        tensor.copy_(fetch()[0])


def patch(patches: Patches) -> None:
    objects.patch(patches)
    ddp = torch.nn.parallel.distributed
    patches.wrap(ddp, "_verify_param_shape_across_processes", _unless_fake_parameters)
    patches.wrap(undeclared.Reducer, "_rebuild_buckets", _with_real_indices)
    patches.wrap(undeclared.Reducer, "_rebuild_buckets", broadcasts.between_replicas)
    patches.wrap(undeclared, "_broadcast_coalesced", broadcasts.between_replicas)
    patches.wrap(ddp, "_verify_param_shape_across_processes", broadcasts.between_replicas)
    patches.wrap(undeclared.DeviceMesh, "__init__", _with_real_ranks)


def _unless_fake_parameters(verify: Callable[..., Any]) -> Callable[..., Any]:
    def verify_shapes(group: Any, tensors: list[torch.Tensor], *args: Any, **kwargs: Any) -> Any:
        return None if any(map(is_fake, tensors)) else verify(group, tensors, *args, **kwargs)

    return verify_shapes


def _with_real_ranks(initialise: Callable[..., None]) -> Callable[..., None]:
    """A device mesh reads the values of its tensor of ranks."""

    @functools.wraps(initialise)
    def initialise_mesh(*args: Any, **kwargs: Any) -> None:
        ranks = kwargs.get("_rank_map")
        if ranks is not None and is_fake(ranks) and kwargs.get("_root_mesh") is None:
            with no_modes():  # The rank map comes from init_device_mesh, which counts from zero.
                kwargs["_rank_map"] = torch.arange(ranks.numel(), dtype=ranks.dtype, device="cpu")
        given_fake = any(map(is_fake, tensors_in([*args, *kwargs.values()])))
        with nullcontext() if given_fake else unset_fake_temporarily():
            initialise(*args, **kwargs)

    return uncompiled(initialise_mesh)


def _with_real_indices(rebuild: Callable[[Any], bool]) -> Callable[[Any], bool]:
    def rebuild_buckets(reducer: Any) -> bool:
        if not c10d.fake_mode_is_on():
            return rebuild(reducer)
        with _RealIndices():  # type: ignore[no-untyped-call]
            return rebuild(reducer)

    return uncompiled(rebuild_buckets)


class _RealIndices(TorchDispatchMode):
    """DDP regroups its buckets after the first step, by way of int32 tensors that it writes to from C++."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = tensors_in(args)
        if not tensors and kwargs.get("dtype") == torch.int32:
            kwargs = {**kwargs, "device": torch.device("cpu")}
        elif not tensors or any(map(is_fake, tensors)):
            return op(*args, **kwargs)
        with no_modes():
            return op(*args, **kwargs)
