"""Runs an extension's op on the host for real, where torch cannot tell the shapes of its results.

These are the ops that prepare data, such as image decoders and graph samplers.
"""

from __future__ import annotations

from functools import cache

from torch import Tensor
from torch._library import custom_ops, simple_registry

from ...torchlib.ops import Args, Kwargs, Op
from ...torchlib.private import has_kernel
from ..values import values


def lacks_shapes(op: Op) -> bool:
    """torch would try a kernel that is registered for every device on meta tensors, which few expect."""
    if op.aten or op.writes or not _is_extensions(op.func.namespace):
        return False
    if (defined := custom_ops._maybe_get_opdef(op.func)) is not None:
        return defined._abstract_fn is None
    has_fake = simple_registry.singleton.find(op.func._name).fake_impl.kernel is not None
    return not (has_fake or has_kernel(op.func, "Meta") or op.composite_on)


def can_run(args: Args, kwargs: Kwargs, inputs: list[Tensor]) -> bool:
    devices = [each.device for each in inputs] + [
        each for each in (*args, *kwargs.values()) if type(each) is type(values.CPU)
    ]
    return all(device.type == "cpu" for device in devices) and all(map(values.is_known, inputs))


@cache
def _is_extensions(namespace: str) -> bool:
    return "c10d" not in namespace and namespace not in ("prim", "prims", "inductor", "fsdp", "_dtensor")
