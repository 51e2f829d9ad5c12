"""Runs an extension's op on the host for real, where torch cannot tell the shapes of its results.

These are the ops that prepare data, such as image decoders and graph samplers.
"""

from __future__ import annotations

from functools import cache

import torch
from torch import Tensor
from torch._library import custom_ops, simple_registry

from ...errors import Refusal
from ...runtime.frames import quote_callers
from ...torchlib.ops import Args, Kwargs, Op
from ...torchlib.private import has_kernel
from ..values import values


class NoShapes(Exception):
    """Its argument, if any, is the error that the op gave on meta tensors."""


def refusal(op: Op, error: NoShapes) -> Refusal:
    tried = f"\nOn tensors with no data, it said: {error}" if error.args else ""
    advice = "" if op.aten else "\nFor an op of your own, add them with torch.library.register_fake."
    return Refusal(
        f"{op.func} cannot be simulated, because torch cannot tell the shapes of its results:\n"
        f"  {quote_callers()}{tried}{advice}"
    )


def lacks_shapes(op: Op) -> bool:
    """torch would try a kernel that is registered for every device on meta tensors, which few expect."""
    if op.aten or op.writes or not _is_extensions(op.func.namespace):
        return False
    if (defined := custom_ops._maybe_get_opdef(op.func)) is not None:
        return defined._abstract_fn is None
    has_fake = simple_registry.singleton.find(op.func._name).fake_impl.kernel is not None
    return not (has_fake or has_kernel(op.func, "Meta") or op.composite_on)


def can_run(op: Op, args: Args, kwargs: Kwargs, inputs: list[Tensor]) -> bool:
    if not lacks_shapes(op):
        return False
    devices = [each.device for each in inputs] + [
        each for each in (*args, *kwargs.values()) if type(each) is torch.device
    ]
    return all(device.type == "cpu" for device in devices) and all(map(values.is_known, inputs))


@cache
def _is_extensions(namespace: str) -> bool:
    return "c10d" not in namespace and namespace not in ("prim", "prims", "inductor", "fsdp", "_dtensor")
