"""Answers a call from a record: results of the right shapes, and a backward pass that leaves gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..ledger.records import NOWHERE, TEMPORARY, Claim
from ..simulation.ops.shape_cache import New
from ..torchlib.private import no_torch_dispatch, uncompiled
from .arguments import Call
from .gauge import Piece
from .gradients import Gradients
from .history import Answer, History, Output
from .nesting import Assembly


class StandIn:
    """Its autograd node holds it, so it owes its activations for as long as a real graph would keep them."""

    def __init__(
        self,
        call: Call,
        history: History,
        answer: Answer,
        gradients: Gradients,
        on_surprise: Callable[[], None],
    ) -> None:
        self._gradients, self._gauge = gradients, gradients.gauge
        self._history, self._record = history, answer.record
        self._sizes, self._parameters, self._on_surprise = call.sizes, call.state.parameters, on_surprise
        self._replay = history.replay(answer.record, call.volume)
        self._replays_at_once = history.is_worth_a_replay(call.sizes, answer.record, self._gauge)
        self._owed = 0
        self._paid: list[object] = []
        self._storages: dict[int, Tensor] = {}
        self._outputs: dict[int, tuple[int, Output, tuple[int, ...]]] = {}  # By position among the tensors.
        start = 0
        for position, output in enumerate(self._record.tensors):
            if isinstance(output, Output):
                self._outputs[position] = (
                    len(self._outputs),
                    output,
                    answer.made[start : start + output.rank],
                )
                start += output.rank

    def result(self, call: Call, *, decoding: bool) -> Any:
        record = self._record
        arguments, call.parts.tensors = call.parts.tensors, []
        tensors = {at: arguments[each] for at, each in enumerate(record.tensors) if isinstance(each, int)}
        connected = [arguments[position] for position in record.connected]
        del arguments  # Those that the call replaces must be freed as it goes.
        if record.reached:
            with no_torch_dispatch():
                anchor = torch.empty(0, device="cpu", requires_grad=True)
            outputs = _Node.apply(self, tensors, anchor, *connected)  # type: ignore[no-untyped-call]
            tensors.update(zip(self._outputs, outputs, strict=True))
        elif self._replays_at_once and not decoding:
            self._gauge.pay_gradients([self._replay])

        def tensor(position: int) -> Tensor:
            if position not in tensors:
                tensors[position] = self._make(position)
            return tensors[position]

        result = Assembly(tensor, call.parts.containers).build(record.pattern)[-1]
        self._storages.clear()
        return result

    def _make(self, position: int) -> Tensor:
        number, output, shape = self._outputs[position]
        site = self._record.sites[number]
        if output.view is None:
            stride = _dense(shape, self._record.strides[number])
            return self._gauge.new_tensor(New(shape, stride, output.dtype, output.device), site)
        storage, size, view_stride, offset = output.view
        if storage not in self._storages:
            self._storages[storage] = self._gauge.new_tensor(
                New((size,), (1,), torch.uint8, output.device), site
            )
        return self._storages[storage].view(output.dtype).as_strided(shape, view_stride, offset).detach()

    def forward(
        self, context: Any, tensors: dict[int, Tensor], connected: list[Tensor]
    ) -> tuple[Tensor, ...]:
        outputs = {position: self._make(position) for position in self._outputs}
        context.set_materialize_grads(False)
        context.mark_non_differentiable(
            *[outputs[at] for at, each in self._outputs.items() if not each[1].requires_grad]
        )
        # Storages, since a saved tensor would refuse the writes in place that the real graph may allow.
        self._paid = [(tensors | outputs)[position].untyped_storage() for position in self._record.saved]
        self._connected = [(tensor.shape, tensor.dtype, tensor.device) for tensor in connected]
        self._owe(self._record.retained)
        self._gauge.activations.add(self)
        return tuple(outputs.values())

    def _owe(self, size: int) -> None:
        self._gauge.owed += size - self._owed
        self._owed = size

    def distrust(self) -> None:
        self._history.distrust()

    def pay(self) -> None:
        """Something new happened between the call and its backward pass, so the next calls run in full."""
        self._gauge.activations.discard(self)
        self.distrust()
        self._owe(0)
        share = self._history.share(self._sizes, self._record)
        for piece in self._record.activations:
            self._paid.append(self._gauge.hold(piece._replace(size=max(int(piece.size * share), 1))))

    def backward(self, gradients: tuple[Tensor | None, ...]) -> list[Tensor]:
        gauge, record = self._gauge, self._record
        reached = {at for at, gradient in zip(self._outputs, gradients, strict=True) if gradient is not None}
        if not reached <= record.reached:
            self._on_surprise()  # Other parameters may get gradients, and no record tells which.
        if not gauge.has_room_for(record.backward_rise):
            gauge.pay()
            rise = int(record.backward_rise * self._history.share(self._sizes, record))
            gauge.hold(Piece(max(rise, 1), NOWHERE, Claim(TEMPORARY)))
        gauge.reach(record.backward_rise)
        self.release()
        gauge.replays += [self._replay] * self._replays_at_once
        self._gradients.give(self._parameters, record.gradients, self._replay)
        return [torch.empty(shape, dtype=dtype, device=device) for shape, dtype, device in self._connected]

    @uncompiled
    def release(self) -> None:
        self._gauge.activations.discard(self)
        self._owe(0)
        self._paid = []

    def __del__(self) -> None:
        self._owe(0)


class _Node(torch.autograd.Function):
    @staticmethod
    @uncompiled
    def forward(context: Any, stand_in: StandIn, tensors: Any, anchor: Tensor, *connected: Tensor) -> Any:
        context.stand_in = stand_in
        return stand_in.forward(context, tensors, list(connected))

    @staticmethod
    @uncompiled
    def backward(context: Any, *gradients: Tensor | None) -> Any:
        return None, None, None, *context.stand_in.backward(gradients)


@functools.lru_cache(maxsize=256)
def _dense(shape: tuple[int, ...], like: tuple[int, ...]) -> tuple[int, ...]:
    """Strides for a shape, with its dimensions in the order that other strides give them."""
    strides, step = [0] * len(shape), 1
    for dim in sorted(range(len(shape)), key=lambda dim: (like[dim], -dim)):
        strides[dim], step = step, step * max(shape[dim], 1)
    return tuple(strides)
