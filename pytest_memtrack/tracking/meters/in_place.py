"""Under any dispatch mode, autograd works out of place on buffers that it would otherwise overwrite."""

from __future__ import annotations

from types import FrameType
from typing import Any

import torch
from torch import Tensor

from ...ledger.records import Allocation, Event, Substitute
from ...torchlib import private
from ...torchlib.engine import ENGINE_CALLER
from ...torchlib.fakes import is_fake
from ...torchlib.ops import may_overwrite_first
from .cuda_stats import CudaStats, Excursion
from .op_kinds import SUM, plan_for
from .scratch import Scratch, only_dtype
from .thread_state import ThreadState

# Each of these nodes makes zeros like its gradient, fills them with one op, and has no other use for them.
_FILLS = {
    "GatherBackward0": torch.ops.aten.scatter_add,
    "IndexBackward0": torch.ops.aten.index_put,
    "IndexSelectBackward0": torch.ops.aten.index_add,
}
_MiB = 2**20


class InPlace:
    def __init__(self, allocations: dict[int, Allocation], log: list[Event], scratch: Scratch) -> None:
        self._allocations = allocations
        self._log = log
        self._scratch = scratch

    def run(self, op: Any, kind: int, args: Any, kwargs: Any, thread: ThreadState, caller: Any) -> Any:
        """Run a sum or a fill in a backward pass, so that real memory is as it would be untracked."""
        __tracebackhide__ = True
        first = args[0]
        is_real = type(first) is Tensor and not is_fake(first)  # A simulation corrects its own allocator.
        matters = is_real and (kind != SUM or first.is_cuda)
        if matters and is_engine(caller) and may_overwrite_first(args, is_sum=kind == SUM):
            original = None if first.is_nested else self._allocations.get(id(first.untyped_storage()))
            if original is not None and kind != SUM and self._is_nodes_zeros(op, first, original):
                in_place = getattr(getattr(torch.ops.aten, op._opname + "_"), op._overloadname)
                return self._scratch.run(plan_for(in_place), args, kwargs, thread)
            # Only the engine knows if a gradient has another use, so a sum cannot be made in place here.
            on_gpu = original is not None and first.is_cuda and _could_set_peak(original)
            if original is not None and on_gpu and (kind != SUM or not self._is_from_this_node(original)):
                thread.unsettled = (original, Excursion())
        plan = plan_for(op)
        if only_dtype(args) in plan.scratch_free:
            return plan.run(*args, **kwargs)
        return self._scratch.run(plan, args, kwargs, thread)

    def note(self, out: Tensor, args: tuple[Any, ...], kind: int, thread: ThreadState) -> None:
        """Tell the ledger that a result stands for its first operand."""
        if not may_overwrite_first(args, is_sum=kind == SUM) or out.is_nested or out.layout != torch.strided:
            thread.unsettled = None
            return
        allocation = self._allocations.get(id(out.untyped_storage()))
        original = self._allocations.get(id(args[0].untyped_storage()))
        if (
            allocation is not None
            and original is not None
            and allocation is not original
            and allocation.nbytes == original.nbytes != 0
            and allocation.site == thread.anchor[1]
        ):
            allocation.hint = Substitute(original, from_earlier_node=kind == SUM)
        else:
            thread.unsettled = None

    def _is_nodes_zeros(self, op: Any, first: Tensor, original: Allocation) -> bool:
        node = private.current_node()
        return (
            node is not None
            and _FILLS.get(node.name()) is op.overloadpacket
            and self._is_from_this_node(original)
            and first.shape == original.shape  # Not one slice of a batch of gradients.
        )

    def _is_from_this_node(self, original: Allocation) -> bool:
        for event in reversed(self._log):
            if event is original:
                return True
            if type(event) is tuple and getattr(event[0], "__name__", None) == "enter_node":
                break
        return False


def settle(thread: ThreadState) -> None:
    """Before the next op: if the first operand has been freed, the two were never needed together."""
    (original, excursion), thread.unsettled = thread.unsettled, None  # type: ignore[misc]
    if original() is None:
        excursion.discard()


def is_engine(caller: FrameType | None) -> bool:
    """Whether autograd's C++ called the op, rather than a hook or a custom function."""
    return caller is None or caller.f_code is ENGINE_CALLER


def _could_set_peak(original: Allocation) -> bool:
    """Asking the allocator is slow, so small tensors are let be. A block may be 1 MiB over its request."""
    if original.nbytes < _MiB:
        return False
    level = torch.cuda.memory_allocated(original.device) + original.nbytes + _MiB
    return any(level > stats.known_peak(original.device) for stats in CudaStats.running)
