"""Decides, once for each op, what the tensor meter must do about it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ...torchlib.ops import IN_PLACE_FILLS, IN_PLACE_SUM, is_composite
from ...torchlib.private import DIRECT_BINDINGS
from . import convolutions

# In rising order of work.
QUIET = -1  # FREE, and only ever called for other ops, so it need not be placed in a backward pass.
FREE = 0  # Allocates nothing, unless its tensor is sparse.
IN_PLACE = 1  # Allocates only if its tensor is sparse.
FRESH = 2  # Returns new tensors.
CAST = 3  # FRESH, and may be autocast's copy of a weight.
SUM = 4  # FRESH, but an untracked backward pass may add in place instead.
FILL = 5  # FRESH, but an untracked backward pass fills its zeros in place instead.
LIFT = 6  # Hands over a tensor that was built outside the dispatcher.
RESIZING = 7  # May also resize or replace its arguments' storage.
FUSED = 8  # Holds large intermediates that only show if its kernel is run with the mode on.
COMPOSITE = 9  # Made of other ops. It arrives whole only where autograd is off, as under inference_mode.
CONJUGATING = 10  # FRESH, but its kernel may use conjugate views, which a mode would break.
FOREIGN = 11  # Outside aten, so nothing is assumed.

# Convolutions and recurrent layers stay closed: their scratch depends on the CPU, so it is only `allocated`.
_BY_NAME = {
    "_efficientzerotensor": FREE,
    "_to_copy": CAST,
    "_unsafe_view": FREE,
    "detach": QUIET,
    "t": QUIET,
    "lift_fresh": LIFT,
    "resize_": RESIZING,
    "resize_as_": RESIZING,
    "_resize_output_": RESIZING,
    "set_": RESIZING,
    "_fused_moving_avg_obs_fq_helper": RESIZING,
    IN_PLACE_SUM: SUM,
    **dict.fromkeys(IN_PLACE_FILLS, FILL),
    "_native_multi_head_attention": FUSED,
    "_nested_tensor_softmax_with_shape": FUSED,
    "_safe_softmax": FUSED,
    "_transformer_encoder_layer_fwd": FUSED,
    "_trilinear": FUSED,
    "_euclidean_dist": FUSED,
    "binary_cross_entropy_with_logits": FUSED,
    "logsumexp": FUSED,
}


_NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_LINEAR_ALGEBRA = re.compile("linalg|fft|cholesky|triangular_solve|^lu_|ormqr|geqrf")


# What an op can reveal about its arguments.
NO_ROLE, ACCUMULATES, WRITES, EXTENDS, ATTENDS = range(5)
_ROLES = {
    **dict.fromkeys(("add_", "_foreach_add_", "addmm_", "addbmm_", "baddbmm_", "index_add_"), ACCUMULATES),
    **dict.fromkeys(("copy_", "index_copy_", "index_put_", "scatter_"), WRITES),
    "cat": EXTENDS,
}
_ATTENTION = re.compile("attention|attn|(?<!log_)softmax")


# How often an op's scratch on the CPU is measured.
NEVER = 0
BY_DTYPE = 1  # An elementwise op: no longer, for a dtype with which it has been seen to take none.
BY_SHAPES = 2
ALWAYS = 3  # The op's scratch may depend on the data.
_ASYNCHRONOUS = re.compile("c10d|profiler")  # Their work, or their profiler events, outlast the call.


@dataclass(frozen=True, slots=True)
class OpPlan:
    kind: int
    run: Callable[..., Any]  # The op's fastest entry point.
    role: int
    measured: int
    scratch_free: set[torch.dtype]
    op: Any  # Kept alive, since plans are looked up by its id.


# An op's own hash is a Python method, which is too slow for this path.
PLANS: dict[int, OpPlan] = {}


def plan_for(op: Any) -> OpPlan:
    if id(op) in PLANS:
        return PLANS[id(op)]
    run = DIRECT_BINDINGS.get(str(op), op._op) if op.namespace in ("aten", "prim") else op
    if op.namespace == "aten" and op._opname in convolutions.NAMES:
        run = convolutions.after_search(run)
    plan = PLANS[id(op)] = OpPlan(_kind(op), run, _role(op), _measured(op), set(), op)
    return plan


def _measured(op: Any) -> int:
    if op.namespace != "aten":
        return NEVER if _ASYNCHRONOUS.search(op.namespace) else ALWAYS
    if _BY_NAME.get(op._opname) == RESIZING:  # The profiler warns when an older block is freed.
        return NEVER
    if torch.Tag.dynamic_output_shape in op.tags:
        return ALWAYS
    return BY_DTYPE if torch.Tag.pointwise in op.tags else BY_SHAPES


def _role(op: Any) -> int:
    name = op.__name__.partition(".")[0]
    return ATTENDS if _ATTENTION.search(name) else _ROLES.get(name, NO_ROLE)


def _numbers_for_tensors(op: Any, args: tuple[Any, ...]) -> list[int]:
    pairs = enumerate(zip(args, op._schema.arguments if hasattr(op, "_schema") else (), strict=False))
    return [
        index for index, (value, formal) in pairs if type(value) in _NUMBERS and "Tensor" in str(formal.type)
    ]


def has_number_for_tensor(op: Any, args: tuple[Any, ...]) -> bool:
    """As in `torch.subtract(x, 1)`. Only the usual entry point of a few ops accepts that."""
    return bool(_numbers_for_tensors(op, args))


def with_tensors_for_numbers(op: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    numbers = _numbers_for_tensors(op, args)
    return tuple(
        torch.tensor(value, dtype=_NUMBERS[type(value)]) if index in numbers else value
        for index, value in enumerate(args)
    )


def _kind(op: Any) -> int:
    if op.namespace == "prim":
        return QUIET
    if op.namespace == "profiler" and "Tensor" not in str(op._schema):
        return FREE
    if op.namespace != "aten":
        return FOREIGN
    schema = op._schema
    name = schema.name.removeprefix("aten::")
    named = _BY_NAME.get(name)
    if _LINEAR_ALGEBRA.search(name):  # Never opened: with a mode on, some take another algorithm.
        return CONJUGATING
    if named == FUSED:
        return FUSED
    if is_composite(op, "cuda") and "Tensor" in str([r.type for r in schema.returns]):
        return COMPOSITE
    if any(argument.is_out for argument in schema.arguments):
        return RESIZING
    if named is not None:
        return named
    if any(r.alias_info is None and "Tensor" in str(r.type) for r in schema.returns):
        return FRESH
    return IN_PLACE if schema.is_mutable else FREE
