"""Follows a call that runs in full, through its backward pass, and records it if it is repeatable."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..ledger.records import ACTIVATION, Allocation
from ..simulation.values.backing import Origin, backing
from ..torchlib.fakes import is_plain_simulated
from ..torchlib.private import uncompiled
from .arguments import Call, Reads
from .gauge import Gauge, GradientForm, Piece, Watch, local
from .history import History, Output, Record
from .model_state import ModelState, host_random_state
from .nesting import Parts, Unskippable
from .tape import Tape

_TINY = 512  # Such as a loss, which a loop may well keep.


class Recording:
    """It holds no argument, result or activation, since that would change the figures."""

    record: Record

    def __init__(self, call: Call, history: History, read: set[int], gauge: Gauge) -> None:
        """`read` holds the sources whose values are part of the history's key."""
        self.history, self._read, self._gauge = history, read, gauge
        self.reads = Reads(call.sources)
        self.parameters = call.state.parameters
        self._sizes, self._roots, self._digest = call.sizes, call.roots, call.state.digest
        self._containers = {id(each): at for at, each in enumerate(call.parts.containers)}
        self._arguments = [weakref.ref(tensor) for tensor in call.parts.tensors]
        self._random = host_random_state()
        self._earlier = set(gauge.meter.allocations.values())
        self._start = (gauge.run.ops, gauge.requested)
        self._watch: Watch | None = gauge.watch()
        assert gauge.allocator is not None
        self._tape = Tape(gauge.allocator, call.volume)
        self._backward: Watch | None = None
        self._private: list[Allocation] = []  # Made by the call or its backward pass, and not handed out.
        self._handed: list[Allocation | None] = []  # For each tensor of the record.
        self._gradients: list[tuple[Tensor, Allocation]] = []
        self.outputs: list[Allocation] = []

    def returned(
        self, args: Any, kwargs: Any, result: object, on_backward: Callable[[Recording], None]
    ) -> bool:
        """Whether a backward pass is awaited."""
        gauge = self._gauge
        work = (gauge.run.ops - self._start[0], gauge.requested - self._start[1])
        state, roots, self._roots = self._digest, self._roots, []
        if not self.reads.read <= self._read:
            self._read |= self.reads.read
            raise Unskippable
        if self.reads.wrote or self._random != host_random_state() or ModelState(roots).digest != state:
            raise Unskippable
        parts = Parts((args, tuple(kwargs.items()), result), self._containers)
        given = {id(tensor): at for at, each in enumerate(self._arguments) if (tensor := each()) is not None}
        outputs = [tensor for tensor in parts.tensors if id(tensor) not in given]
        made = {each for each in gauge.meter.allocations.values() if each.nbytes} - self._earlier
        self._earlier = set()
        described = iter(self._describe(outputs, made))
        self.record = Record(
            self._sizes,
            parts.pattern,
            tuple(given[id(t)] if id(t) in given else next(described) for t in parts.tensors),
            tuple(size for tensor in outputs for size in tensor.shape),
            [tensor.stride() for tensor in outputs],
            [allocation.site for allocation in self.outputs],
            work,
            self._tape,
        )
        made -= set(self.outputs)
        self._private = [each for each in gauge.meter.allocations.values() if each in made]
        self._handed = [gauge.allocation_of(tensor) for tensor in parts.tensors]
        if not any(tensor.requires_grad for tensor in outputs):
            self._close()
            return False
        self.record.connected = _connected(outputs, [each() for each in self._arguments])
        gauge.session.sync(working=True)  # It tells which module made each activation.
        on_gpu = [each for each in self._private if each.device != "cpu"]
        self.record.activations = [Piece.of(allocation, ACTIVATION) for allocation in on_gpu]
        for position, tensor in enumerate(parts.tensors):
            if id(tensor) not in given and tensor.grad_fn is not None:
                # The hook keeps this recording for as long as the graph lives.
                tensor.grad_fn.register_prehook(functools.partial(self._reach, position, on_backward))
        return True

    def _describe(self, outputs: list[Tensor], made: set[Allocation]) -> list[Output]:
        for tensor in outputs:
            if not is_plain_simulated(tensor) or (tensor.requires_grad and tensor.is_leaf):
                raise Unskippable
            record, allocation = backing(tensor), self._gauge.allocation_of(tensor)
            # A stand-in has no known values, and cannot be a view of an older tensor.
            if record.certainty or record.origin is not Origin.OTHER or allocation not in made:
                raise Unskippable
            assert allocation is not None
            self.outputs.append(allocation)
        described = []
        for tensor, allocation in zip(outputs, self.outputs, strict=True):
            size, view = tensor.untyped_storage().nbytes(), None
            if size != tensor.numel() * tensor.element_size() or self.outputs.count(allocation) > 1:
                view = (self.outputs.index(allocation), size, tensor.stride(), int(tensor.storage_offset()))
            described.append(Output(tensor.dtype, tensor.device, tensor.requires_grad, tensor.dim(), view))
        return described

    @uncompiled
    def _reach(self, position: int, on_backward: Callable[[Recording], None], gradients: object) -> None:
        if self._watch is None:
            return
        self.record.reached.add(position)
        if self._backward is None:
            self._backward = self._gauge.watch()
            alive = [each is not None and self._gauge.is_live(each) for each in self._handed]
            self.record.saved = tuple(at for at, is_alive in enumerate(alive) if is_alive)
            on_backward(self)

    def backward_ended(self, made: set[Allocation], all_gradients: set[Allocation | None]) -> None:
        """`made` is what the pass left alive, of which `all_gradients` belong to any model's parameters."""
        assert self._backward is not None
        self._private += made - all_gradients
        for position, parameter in enumerate(self.parameters):
            if (gradient := parameter.grad) is not None:
                allocation = self._gauge.allocation_of(local(gradient))
                new = allocation if allocation in made else None
                self.record.gradients.append((position, GradientForm.of(gradient, new, self._tape)))
                self._gradients += [(parameter, new)] if new else []
        self._close()
        self.record.backward_rise, self._backward = self._backward.rise, None
        if not self.record.gradients and any(parameter.requires_grad for parameter in self.parameters):
            raise Unskippable  # An engine took the gradients, and would wait for them.

    def _close(self) -> None:
        assert self._watch is not None
        self._gauge.look()
        self.record.rise, self._watch = self._watch.rise, None
        self._tape.end()

    def left_behind(self) -> list[Allocation]:
        """Asked at the next call: what is still alive, apart from results and gradients that are in use."""
        dropped = [allocation for parameter, allocation in self._gradients if parameter.grad is None]
        return [each for each in self._private + dropped if self._gauge.is_live(each)]

    def forget_parameters(self) -> None:
        self.parameters, self._gradients, self._private = [], [], []

    def outputs_are_dropped(self) -> bool:
        return not any(each.nbytes > _TINY and self._gauge.is_live(each) for each in self.outputs)


def _connected(outputs: list[Tensor], arguments: list[Tensor | None]) -> tuple[int, ...]:
    """The arguments that the outputs' graph leads back to."""
    ends: dict[tuple[Any, int], int] = {}
    for position, tensor in enumerate(arguments):
        if tensor is not None and tensor.requires_grad:
            edge = torch.autograd.graph.get_gradient_edge(tensor)
            ends[edge.node, edge.output_nr] = position
    pending: list[Any] = [tensor.grad_fn for tensor in outputs if tensor.grad_fn is not None and ends]
    seen, found = set(pending), set()
    while pending:
        for edge in pending.pop().next_functions:
            if edge in ends:
                found.add(ends[edge])
            elif edge[0] is not None and edge[0] not in seen:
                seen.add(edge[0])
                pending.append(edge[0])
    return tuple(sorted(found))
