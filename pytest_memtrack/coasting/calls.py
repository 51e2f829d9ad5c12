"""Decides, for each outermost call of a module, whether it runs or is answered from memory."""

from __future__ import annotations

import functools
import operator
import threading
import weakref
from collections.abc import Callable, MutableMapping
from typing import Any, Protocol

import torch
from torch import nn
from torch.fx import GraphModule

from ..ledger.records import Allocation
from ..patches import Patches
from ..torchlib import engine, private
from ..torchlib.private import by_identity, uncompiled, uncompiled_wrapper
from ..torchlib.storages import autograd_nodes
from ..tracking.hooks import install
from .arguments import Call
from .chores import Chores
from .gauge import local
from .gradients import Gradients
from .history import Answer, History
from .nesting import Parts, Unskippable
from .recording import Recording
from .sizes import Sizes
from .stand_in import StandIn

_FEWEST_OPS = 16  # A shorter call is quicker to run than to skip.
_MOST_HISTORIES = 64  # For each model.
_PACKAGE = __name__.partition(".")[0]
_BACKWARD_ARGUMENTS = (
    *("tensors", "grad_tensors", "keep_graph", "create_graph", "inputs"),
    *("allow_unreachable", "accumulate_grad"),
)


class Listener(Protocol):
    def before_call(self, module: nn.Module, shapes: list[torch.Size], *, lengthens: bool) -> None:
        """`lengthens` says that the arguments are larger than the last call's, as in decoding."""

    def begin_call(self, module: nn.Module, *, skipped: bool, work: int) -> None:
        """Not for a loss or a metric that runs. `work` is what skipping it costs, in ops."""

    def end_call(self) -> None: ...

    def surprised(self) -> None:
        """The job does something with a skipped call that only the real one could answer."""


class _Model:
    """What is known of the calls of one module."""

    def __init__(self) -> None:
        self.is_small = False
        self.histories: dict[object, History] = {}  # The latest last.
        self.read: dict[object, set[int]] = {}  # By kind of call.
        self.sizes: Sizes = ()  # Of the last call.
        self.stride: Sizes = ()  # How they differed from those of the call before it.

    def history(self, key: object) -> History:
        history = self.histories[key] = self.histories.pop(key, History())
        for table in (self.histories, self.read):
            if len(table) > _MOST_HISTORIES:
                del table[next(iter(table))]
        return history

    def follow(self, sizes: Sizes) -> tuple[bool, bool]:
        """Whether the arguments grew, and whether by as much as last time."""
        stride = tuple(map(operator.sub, sizes, self.sizes)) if len(sizes) == len(self.sizes) else ()
        grew, steadily = any(stride) and min(stride) >= 0, stride == self.stride
        self.sizes, self.stride = sizes, stride
        return grew, grew and steadily


class Calls:
    def __init__(self, gradients: Gradients, listener: Listener, *, skip: bool) -> None:
        self.depth = 0  # Of calls and backward passes.
        self._gauge, self._listener, self._skip = gradients.gauge, listener, skip
        self._gradients, self._chores = gradients, Chores(gradients)
        self._has_skipped = False
        self._thread = threading.get_ident()
        self._models: MutableMapping[nn.Module, _Model] = by_identity()
        self._awaiting_backward = weakref.WeakSet[Recording]()
        self._in_backward: list[Recording] = []
        self._finished: list[Recording] = []  # Each is judged at the next call, when its step has cleaned up.
        self._with_outputs: list[Recording] = []
        self._left: list[tuple[History, list[Allocation]]] = []

    def install(self, patches: Patches) -> None:
        self._patches = patches
        patches.wrap(install, "_call", self._around_call)
        if self._skip:
            self._gradients.install(patches)
            self._chores.install(patches)
        engine.around_backward(patches, self._around_backward)

    def _around_call(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @uncompiled_wrapper
        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if self.depth or threading.get_ident() != self._thread or private.is_tracing():
                return run(module, *args, **kwargs)
            plan = self._plan(module, args, kwargs)
            if isinstance(plan, tuple):
                return plan[0]
            self._begin(module)
            start = self._gauge.run.ops
            self.depth += 1
            try:
                if plan is None:
                    result = run(module, *args, **kwargs)
                else:
                    with plan.reads.watching():
                        result = run(module, *args, **kwargs)
            finally:
                self.depth -= 1
            self._returned(module, self._gauge.run.ops - start, plan, args, kwargs, result)
            return result

        return call

    @uncompiled
    def _plan(self, module: nn.Module, args: Any, kwargs: Any) -> tuple[Any] | Recording | None:
        """The result of a call that was skipped, or else what is to record it, if anything."""
        if (model := self._models.get(module)) is None:
            model = self._models[module] = _Model()
            for stand_in in self._gauge.activations:  # A step has gained a model, so it is measured afresh.
                stand_in.distrust()
        try:
            parts = Parts((args, tuple(kwargs.items())))
        except Unskippable:
            parts = None
        shapes = [tensor.shape for tensor in parts.tensors if not tensor.is_nested] if parts else []
        grew, steadily = model.follow(tuple([size for shape in shapes for size in shape]))
        self._listener.before_call(module, shapes, lengthens=grew and not torch.is_grad_enabled())
        if not self._skip or model.is_small or parts is None:
            return None
        for recording in self._awaiting_backward:
            recording.record.overlapped |= _is_model(module)
        self._judge_finished()
        try:
            call = Call(module, parts)
            if not self._is_plain_moment() or (isinstance(module, GraphModule) and not call.state.parameters):
                raise Unskippable
            read = model.read.setdefault(call.kind, set())
            stream = self._gauge.run.stream(self._gauge.device.index)
            # The second of two calls in a step starts higher, and rises less.
            pending = len(self._awaiting_backward) + len(self._gauge.activations)
            key = call.key(read, self._gradients.lacking(call.state.parameters))
            history = model.history((key, stream, pending))
        except Unskippable:
            self._gauge.pay_gradients()
            return None
        answer = history.answer(
            call.sizes,
            self._gauge,
            decoding=steadily and not torch.is_grad_enabled(),
            runs_users_code=call.state.runs_users_code,
        )
        if answer is not None:
            return (self._answer(module, args, kwargs, call, history, answer),)
        if call.state.parameters:
            self._gauge.pay_gradients()
        return None if history.barred else Recording(call, history, read, self._gauge)

    @uncompiled
    def _begin(self, module: nn.Module) -> None:
        if _is_model(module):
            self._listener.begin_call(module, skipped=False, work=0)

    def _is_plain_moment(self) -> bool:
        """Not so under another dispatch mode, a transform, checkpointing or the capture of a CUDA graph."""
        allocator = self._gauge.allocator
        return (
            allocator is not None
            and not allocator._capturing
            and all(type(mode).__module__.startswith(_PACKAGE) for mode in private.active_modes())
            and not torch._C._are_functorch_transforms_active()
            and torch._C._autograd._top_saved_tensors_default_hooks(True) is None
        )

    def _answer(
        self, module: nn.Module, args: Any, kwargs: Any, call: Call, history: History, answer: Answer
    ) -> Any:
        if not self._has_skipped and not private.has_compiled():  # Compiled code is guarded against a change.
            self._chores.install_methods(self._patches)
        recorder, result, self._has_skipped = self._gauge.session.calls, None, True
        self._listener.begin_call(
            module, skipped=True, work=call.state.module_count // 2 + len(answer.record.sites)
        )
        self._gauge.reach(answer.rise)
        stand_in = StandIn(call, history, answer, self._gradients, self._listener.surprised)
        thread = recorder.enter_module(module, args, kwargs)
        try:
            result = stand_in.result(call, decoding=answer.decoding)
        finally:
            if thread is not None:
                recorder.exit_module(thread, result)
        self._listener.end_call()
        return result

    @uncompiled
    def _returned(
        self, module: nn.Module, ops: int, recording: Recording | None, args: Any, kwargs: Any, result: Any
    ) -> None:
        is_small = self._models[module].is_small = ops < _FEWEST_OPS
        if recording is not None and not is_small:
            try:
                if recording.returned(args, kwargs, result, self._in_backward.append):
                    self._awaiting_backward.add(recording)
                else:
                    self._finished.append(recording)
            except Unskippable:
                recording.history.distrust()
        self._listener.end_call()

    def _judge_finished(self) -> None:
        gauge = self._gauge
        # What a call leaves for good is a cache that it filled. What it leaves for a later call is its state.
        for history, allocations in self._left:
            history.barred |= not all(map(gauge.is_live, allocations))
        self._left = [pair for pair in self._left if not pair[0].barred][-_MOST_HISTORIES:]
        for recording in self._finished:
            if left := recording.left_behind():
                self._left.append((recording.history, left))
                recording.history.distrust()
            else:
                recording.history.add(recording.record)
            recording.forget_parameters()
        self._with_outputs = (self._with_outputs + self._finished)[-_MOST_HISTORIES:]
        self._finished = []
        for recording in self._with_outputs:
            recording.history.outputs_are_dropped |= recording.outputs_are_dropped()
        self._with_outputs = [each for each in self._with_outputs if not each.history.outputs_are_dropped]

    def _around_backward(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        @uncompiled_wrapper
        def backward(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            given = dict(zip(_BACKWARD_ARGUMENTS, args, strict=False)) | kwargs
            if self._has_skipped:
                self._gradients.before_backward(given.get("tensors"), nested=bool(self.depth))
            if self.depth or threading.get_ident() != self._thread:
                return run(*args, **kwargs)
            plain = given.get("accumulate_grad") and not any(map(given.get, _BACKWARD_ARGUMENTS[2:5]))
            earlier = self._begin_backward(given.get("tensors"), plain=bool(plain))
            self.depth += 1
            try:
                result = run(*args, **kwargs)
            except BaseException:
                self._in_backward.clear()
                raise
            finally:
                self.depth -= 1
            self._end_backward(earlier, plain=bool(plain))
            return result

        return backward

    @uncompiled
    def _begin_backward(self, outputs: Any, *, plain: bool) -> set[Allocation]:
        if not plain and any(
            isinstance(getattr(n, "stand_in", None), StandIn) for n in autograd_nodes(outputs)
        ):
            self._listener.surprised()
        return set(self._gauge.meter.allocations.values()) if self._awaiting_backward else set()

    @uncompiled
    def _end_backward(self, earlier: set[Allocation], *, plain: bool) -> None:
        recordings, gauge = self._in_backward[:], self._gauge
        self._in_backward.clear()
        if replays := gauge.replays:
            gauge.replays = []
            gauge.pay_gradients(replays)
        if not recordings:
            return
        made = {each for each in gauge.meter.allocations.values() if each.nbytes} - earlier
        parameters: list[torch.Tensor] = [p for module in list(self._models) for p in module.parameters()]
        parameters += [p for recording in recordings for p in recording.parameters]
        in_use = {gauge.allocation_of(local(p.grad)) for p in parameters if p.grad is not None}
        for recording in recordings:
            self._awaiting_backward.discard(recording)
            try:
                recording.backward_ended(made, in_use)
            except Unskippable:
                plain = False
            recording.history.barred |= not plain
            self._finished.append(recording)


def _is_model(module: nn.Module) -> bool:
    """As opposed to a loss or a metric."""
    return next(module.parameters(), None) is not None
