"""What an op's schema says about it, worked out once."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .private import has_kernel

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

_CUBLAS = frozenset(
    {
        *("mm", "addmm", "addmm_", "_addmm_activation", "bmm", "baddbmm", "baddbmm_", "addbmm", "addbmm_"),
        *("mv", "addmv", "addmv_", "dot", "vdot", "_int_mm", "_scaled_mm", "_trilinear"),
    }
)
# In backward, autograd runs these in place on its own buffers: the sum of two gradients, and the ops that
# fill a tensor of zeros. Under a dispatch mode it runs them out of place, which both the tracker and the
# simulation correct for: the result takes over its first operand's memory, if that is freed at once.
IN_PLACE_SUM = "add"
IN_PLACE_FILLS = frozenset({"index_add", "index_put", "scatter", "scatter_add", "masked_scatter", "put"})

# These write only a part of their first operand, or of a copy of it.
PARTIAL_FILLS = ("scatter", "index_put", "index_copy", "index_fill", "masked_scatter", "masked_fill")
_IGNORE_FIRST = ("new_", *PARTIAL_FILLS)


def may_overwrite_first(args: Args, *, is_sum: bool) -> bool:
    """For one of those ops in a backward pass: whether an untracked run could have run it in place."""
    first = args[0]
    return (
        isinstance(first, Tensor)
        and (not is_sum or isinstance(args[1], Tensor))
        and not torch.is_grad_enabled()
        and first.layout == torch.strided
        and not first._is_view()
    )


class Op:
    def __init__(self, func: Any) -> None:
        self.func = func
        self.aten = func.namespace == "aten"
        self.name: str = func.overloadpacket.__name__ if self.aten else func._schema.name
        arguments = func._schema.arguments
        self.writes = [
            (at, a.name) for at, a in enumerate(arguments) if a.alias_info and a.alias_info.is_write
        ]
        self.outs = [a.name for a in arguments if a.is_out]
        self.view: bool = func.is_view
        self.pointwise = torch.Tag.pointwise in func.tags
        self.random = torch.Tag.nondeterministic_seeded in func.tags
        self.reshapes_argument = torch.Tag.inplace_view in func.tags or self.name in ("set_", "resize_")
        self.accumulates = (self.name == IN_PLACE_SUM or self.name in IN_PLACE_FILLS) and not self.writes
        self.cublas = self.name in _CUBLAS
        # An optimizer's step sizes change at every step, and have no bearing on shapes.
        self.floats_matter = not (self.pointwise or self.name.startswith(("_foreach_", "_fused_")))
        # Its results are computed from the values of all its tensors, which it leaves as they are.
        self.computes = self.aten and not (
            self.writes or self.random or self.name.endswith("_like") or self.name.startswith(_IGNORE_FIRST)
        )
        self.composite_on = {device for device in ("cpu", "cuda") if is_composite(func, device)}

    def written(self, args: Args, kwargs: Kwargs) -> list[Tensor]:
        return tensors_in([args[at] if at < len(args) else kwargs.get(name) for at, name in self.writes])


def is_composite(func: Any, device: str) -> bool:
    """Whether it is made of other ops. A CPU build lists no CUDA kernels, so CPU kernels stand for them."""
    own = ["CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"]
    own += ["CUDA"] * (device == "cuda")
    return has_kernel(func, "CompositeImplicitAutograd") and not any(has_kernel(func, key) for key in own)


_described: dict[int, Op] = {}  # By id, since an op's own hash is a Python method. Each keeps its op alive.


def describe(func: Any) -> Op:
    return _described.get(id(func)) or _described.setdefault(id(func), Op(func))


def tensors_in(value: object) -> list[Tensor]:
    """The tensors in an op's arguments or results. torch's pytree is too slow to call for every op."""
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def map_tensors(convert: Any, value: Any) -> Any:
    if isinstance(value, Tensor):
        return convert(value)
    if type(value) in (list, tuple):
        return type(value)(map_tensors(convert, item) for item in value)
    if type(value) is dict:
        return {key: map_tensors(convert, item) for key, item in value.items()}
    return value
