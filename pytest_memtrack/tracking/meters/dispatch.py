"""The dispatch mode behind the `tensors` meter. Every op passes through here, so it is written for speed."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...ledger.records import Allocation
from ...runtime.frames import allocating_site
from ...torchlib import private
from ...torchlib.fakes import fake_device, is_fake
from ...torchlib.private import FakeTensorMode, storage_use_count, uncompiled
from ...torchlib.shortcuts import SHORTCUTS
from ...torchlib.storages import device_name, find, rounded
from . import in_place, op_kinds
from .op_kinds import CAST, EXTENDS, FILL, FREE, FRESH, IN_PLACE, PLANS, QUIET
from .packed_weights import is_packed
from .scratch import only_dtype
from .tensors import TensorMeter
from .thread_state import ThreadState

__tracebackhide__ = True  # An op's error belongs to the line that called it.
_NOT_A_TENSOR = "Expected a value of type 'Tensor'"
_UNSHARED = 2  # A new storage's owners: its tensor, and its Python object.
_LARGE = 2**20
_STRIDED = torch.strided
_is_grad_enabled = torch.is_grad_enabled
_DEVICE = torch.ops.prim.device.default
_NO_KEYWORDS: dict[str, Any] = {}


class CountingMode(private.TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, meter: TensorMeter, thread: ThreadState) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._meter = meter
        self._thread = thread
        self._opened: list[Any] = []
        self._arrived = meter.offloaded.arrived

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # `uncompiled` does the same with no wrapper on every op.

    @uncompiled
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = _NO_KEYWORDS) -> Any:
        if op is _DEVICE and is_fake(args[0]):
            return args[0].device  # A fake tensor is asked this several times for each real op.
        try:
            plan = PLANS.get(id(op)) or op_kinds.plan_for(op)
            kind, run = plan.kind, plan.run
            thread = self._thread
            if thread.muted:
                if thread.on_muted_op is not None:
                    thread.on_muted_op(self)
                return run(*args, **kwargs)
            if types:
                if kind <= FILL and (shortcut := SHORTCUTS.get(types)):
                    run = partial(shortcut, op, run)
                for subclass in types:
                    if subclass is not Tensor and self._meter.is_wrapper(subclass):
                        if subclass is private.FunctionalTensor:  # A tracer's: only its own mode can run it.
                            return run(*args, **kwargs)
                        return NotImplemented  # It runs the op on its inner tensors, and we see those.
            if thread.passes and kind != QUIET:
                thread.note_node()
                if thread.unsettled:
                    in_place.settle(thread)
            if self._arrived and thread.open_calls:
                self._meter.offloaded.claim_among(args, thread.open_calls[-1][0])
            if kind <= FREE:
                if args and type(args[0]) is Tensor and args[0].layout is not _STRIDED:
                    return self._run_rare(plan, types, args, kwargs)  # A sparse transpose is a copy.
                return run(*args, **kwargs) if kwargs else run(*args)
            meter = self._meter
            if plan.role and (thread.open_calls or thread.passes or not thread.optimizers):
                meter.note_role(plan.role, args, kwargs, thread, sys._getframe().f_back)
            scratch_free = plan.scratch_free and only_dtype(args) in plan.scratch_free
            if kind == IN_PLACE:
                if meter.on_write is not None:
                    meter.on_write(args[0], args)
                if scratch_free:  # And so dense.
                    return run(*args, **kwargs) if kwargs else run(*args)
                out = run(*args, **kwargs) if types else meter.scratch.run(plan, args, kwargs, thread)
                if type(out) is Tensor and out.layout is not _STRIDED:
                    meter.count_parts(out, thread, args[1:])
                return out
            if kind > FILL:
                return self._run_rare(plan, types, args, kwargs)
            if kind > CAST and thread.passes:
                out = meter.in_place.run(op, kind, args, kwargs, thread, sys._getframe().f_back)
            elif scratch_free or types:
                out = run(*args, **kwargs) if kwargs else run(*args)
            else:
                out = meter.scratch.run(plan, args, kwargs, thread)
            inside = thread.open_calls or thread.passes or thread.optimizers
            if len(meter.log) > meter.log_limit or (not inside and meter.is_piling_up()):
                meter.tidy()
            if type(out) is tuple:
                for item in out:
                    if item is not None:
                        self._count(op, item, args)
                if meter.on_result is not None:
                    meter.on_result(op, out, args)
            else:
                self._count(op, out, args)
                if meter.on_result is not None:
                    meter.on_result(op, out, args)
                if kind == CAST:
                    meter.note_cast(out, args[0])
                    if "device" in kwargs and thread.open_calls:
                        meter.offloaded.copied(args[0], out)
                elif plan.role == EXTENDS and thread.open_calls and not thread.passes:
                    meter.caches.extended(args[0][0], out, meter.losses.call_number)
                elif kind != FRESH and thread.passes:
                    meter.in_place.note(out, args, kind, thread)
            return out
        except (RuntimeError, TypeError) as error:
            # A number that TorchScript keeps as a tensor reaches a mode as a number, which most ops refuse.
            by_binding = isinstance(error, TypeError) and str(op) in private.DIRECT_BINDINGS
            refused = by_binding or _NOT_A_TENSOR in str(error)
            if not refused or not op_kinds.has_number_for_tensor(op, args):
                raise
        return self.__torch_dispatch__(op, types, op_kinds.with_tensors_for_numbers(op, args), kwargs)

    def _count(self, op: Any, out: Any, args: Any) -> None:
        """`TensorMeter.count_parts`, written out for the tensors that nearly every op returns."""
        thread, meter = self._thread, self._meter
        try:
            is_plain = type(out) is Tensor
            if is_plain and not out._python_dispatch:
                device = "cpu" if out.is_cpu else device_name(out.device)
            elif is_plain and not private.is_tracing():  # Simulated.
                device = device_name(fake_device(out))
            else:
                return meter.count_parts(out, thread, args)
            storage, shape = out.untyped_storage(), out.shape
        except RuntimeError:
            return meter.count_parts(out, thread, args)
        if device == "meta":
            return meter.note_meta_result(op, out, args, thread)
        if storage_use_count(storage._cdata) > _UNSHARED or (args and out is args[0]):
            return meter.count_parts(out, thread, args)
        key = id(storage)
        if key in meter.allocations:
            return None
        allocation = Allocation(storage, meter.on_free)
        allocation.key = key
        size = allocation.nbytes = storage.nbytes() if device == "cpu" else rounded(storage.nbytes(), device)
        if size > _LARGE and not out._python_dispatch:
            meter.interrupt()  # A few of these in reference cycles can fill the machine.
        allocation.device = device
        allocation.cursor = thread.cursor
        try:
            allocation.site = allocating_site(sys._getframe(2), thread.anchor)
        except ValueError:  # Autograd's own threads have no frame above ours.
            allocation.site = thread.anchor[1]
        allocation.shape = meter.interned.setdefault(shape, shape)
        allocation.dtype = out.dtype
        allocation.claim = allocation.booked = None
        if thread.open_calls:
            allocation.hint = meter.losses.call_number
        elif (thread.passes or thread.optimizers) and not _is_grad_enabled():
            allocation.hint = None
        else:
            meter.losses.judge(allocation, thread, args, op)
        meter.allocations[key] = allocation  # Last, so that a signal cannot leave half of one behind.
        return meter.log.append(allocation)

    def _run_rare(self, plan: op_kinds.OpPlan, types: Any, args: Any, kwargs: Any) -> Any:
        thread, meter = self._thread, self._meter
        op, kind, run = plan.op, plan.kind, plan.run
        inputs = (args, kwargs)
        if kind == op_kinds.LIFT:
            out = run(*args, **kwargs)
            if not private.is_tracing():
                meter.count_lifted(out, thread)
            return out

        def call() -> Any:
            if kind == op_kinds.FOREIGN and (out := meter.handle_op(op, args, kwargs)) is not NotImplemented:
                return out
            with private.lazy_conjugation():
                if kind in (op_kinds.FUSED, op_kinds.COMPOSITE):
                    return self._run_opened(op, kind, bool(types), args, kwargs)
                return run(*args, **kwargs) if types else meter.scratch.run(plan, args, kwargs, thread)

        schema = getattr(op, "_schema", None)
        if schema is not None and schema.is_mutable:
            return meter.run_resizing(call, thread, inputs, inputs)
        out = call()
        if is_packed(out):
            meter.packed_by[hash(out)] = thread
        meter.count_parts(out, thread, inputs)
        return out

    def _run_opened(self, op: Any, kind: int, fake: bool, args: Any, kwargs: Any) -> Any:
        beneath = private.active_modes()
        fake = fake or any(isinstance(mode, FakeTensorMode) for mode in beneath)
        tensors = find((args, kwargs))
        if (
            not tensors
            or op in self._opened
            or op_kinds.has_number_for_tensor(op, args)
            or (fake and kind == op_kinds.FUSED and not private.has_kernel(op, "CompositeExplicitAutograd"))
            # Another mode must go on seeing the op whole.
            or not all(isinstance(mode, CountingMode | FakeTensorMode) for mode in beneath)
        ):
            if fake:
                return op(*args, **kwargs)
            return self._meter.scratch.run(op_kinds.plan_for(op), args, kwargs, self._thread)
        self._opened.append(op)
        private.push_mode(self)
        try:
            if fake:
                return private.run_composite_kernel(op, kind == op_kinds.COMPOSITE, args, kwargs)
            return private.run_backend_kernel(op, tensors, args, kwargs)
        finally:
            private.remove_mode(self)
            self._opened.remove(op)
