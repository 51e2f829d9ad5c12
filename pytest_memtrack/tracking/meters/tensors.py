"""The `tensors` meter: it holds a weak reference to each storage that an op makes."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...ledger.ledger import Ledger
from ...ledger.records import GRADIENT, NOWHERE, OTHER, Allocation, Claim, Event, new_allocation
from ...measurement import CACHED_WEIGHT_CAST, WEIGHT_CAST
from ...runtime.adapter import Handler
from ...runtime.frames import allocating_site
from ...torchlib import private
from ...torchlib.fakes import is_fake, is_plain_real, wraps_tensors
from ...torchlib.private import FakeTensorMode, uncompiled
from ...torchlib.storages import Part, device_name, find, parts
from .foreign_memory import ForeignMemory
from .gradient_buffers import GradientBuffers
from .in_place import InPlace, is_engine
from .key_value_cache import KeyValueCaches
from .losses import Losses
from .offloaded_weights import OffloadedWeights
from .op_kinds import ACCUMULATES, ATTENDS, WRITES
from .packed_weights import storages_of
from .protocol import by_storage
from .scratch import Scratch
from .thread_state import ThreadState

__tracebackhide__ = True
_LONG_LOG = 200_000
_ALLOCATIONS_BETWEEN_TIDYING = 64
_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "convolution")
_LOAD, _FROM_PROCESS = torch.serialization.__file__, torch.multiprocessing.reductions.__file__
_DATA_LOADER = torch.utils.data.dataloader.__file__


class TensorMeter:
    sees_threads = True

    def __init__(
        self,
        ledger: Ledger,
        scratch: Scratch,
        *,
        make_mode: Callable[[TensorMeter, ThreadState], object],
        sync: Callable[[], object],
        tidy_garbage: Callable[[], None],
        on_subclass: Callable[[], None],
        handle_op: Handler,
    ) -> None:
        self.log = log = ledger.log
        self.mark = log.append
        self.log_limit = _LONG_LOG
        self._fewest_allocations = 0  # Since garbage was last tidied.
        self._sync = sync
        self._tidy_garbage = tidy_garbage
        self.allocations: dict[int, Allocation] = {}
        # Allocations share equal shapes, which leaves Python's collector less to visit.
        self.interned: dict[Any, Any] = {}
        self._ledger = ledger
        self._on_subclass = on_subclass
        self._make_mode = make_mode
        self.handle_op = handle_op
        self.on_result: Callable[[Any, Any, Any], None] | None = None  # Told of an op, result and arguments.
        self.on_write: Callable[[Any, Any], None] | None = None  # Told of a tensor and an op's arguments.
        self._wrapper_types: dict[type, bool] = {}
        self.losses = Losses(self.allocations)
        self.in_place = InPlace(self.allocations, log, scratch)
        self.scratch = scratch
        self.packed_by: dict[int, ThreadState] = {}  # Who packed weights, by their hash: the C++ address.
        self.caches = KeyValueCaches(self.allocations)
        self.offloaded = OffloadedWeights(self.allocations, ledger)
        self._gradient_buffers = GradientBuffers(self.allocations)
        self._foreign = ForeignMemory(self.allocations)
        self._early_labels: weakref.WeakKeyDictionary[Any, Claim] = weakref.WeakKeyDictionary()
        allocations = self.allocations

        @uncompiled
        def on_free(allocation: Allocation) -> None:
            if allocations.get(allocation.key) is allocation:
                del allocations[allocation.key]
                log.append(allocation)

        self.on_free = on_free

    def attach(self, thread: ThreadState) -> None:
        thread.mode = self._make_mode(self, thread)
        private.push_mode(thread.mode)

    def detach(self, thread: ThreadState) -> None:
        private.remove_mode(thread.mode)
        thread.mode = None

    def close(self) -> None:
        self.allocations.clear()

    def flush(self) -> bool:
        self.losses.forget_replayed()
        self.interned.clear()
        return True

    def amend_log(self, amend: Callable[[list[Event]], None]) -> None:
        amend(self.log)

    def prepare_for(self, model: torch.nn.Module) -> None:
        """A workspace is no tensor, so there is nothing to keep apart."""

    def interrupt(self) -> None:
        self.log_limit = -1

    def is_piling_up(self) -> bool:
        self._fewest_allocations = min(self._fewest_allocations, len(self.allocations))
        return len(self.allocations) > self._fewest_allocations + _ALLOCATIONS_BETWEEN_TIDYING

    def tidy(self) -> None:
        """Keeps the log and the program's garbage bounded where no iteration ends."""
        self.log_limit = _LONG_LOG
        self._tidy_garbage()
        self._fewest_allocations = len(self.allocations)
        if len(self.log) > _LONG_LOG:
            self._sync()

    def claim(self, part: Part, claim: Claim, *, adopt: bool = True, displace: bool = True) -> None:
        allocation = self.allocations.get(id(part[0])) or self._foreign.allocation_of(part)
        if allocation is None:
            if not adopt:
                if part[0] is not part[3]:
                    self._early_labels[part[0]] = claim  # It may be the result of the op that is under way.
                return
            part = self._foreign.resolve(part)
            allocation = self.allocations.get(id(part[0]))
            if allocation is None:
                self._add(part, None, claim)
                return
        if claim.category != OTHER:  # That one only asks for it to be counted.
            self._ledger.apply_claim(allocation, claim, displace)

    def claim_all(self, tensors: list[tuple[Tensor, Claim]]) -> None:
        allocations, on_free, append = self.allocations, self.on_free, self.log.append
        for tensor, claim in tensors:
            try:
                storage = tensor.untyped_storage()
            except RuntimeError:
                storage = None
            allocation = allocations.get(id(storage))
            if allocation is not None:
                if allocation.claim is claim:
                    continue
                if allocation.claim is None and allocation.booked is None:
                    allocation.claim = claim
                elif allocation.claim != claim:
                    self._ledger.apply_claim(allocation, claim, True)
            elif storage is not None and is_plain_real(tensor) and tensor.is_cpu and storage.resizable():
                allocation = Allocation(storage, on_free)  # `new_allocation`, written out.
                key = allocation.key = id(storage)
                allocation.nbytes, allocation.device, allocation.site = storage.nbytes(), "cpu", NOWHERE
                allocation.cursor = allocation.hint = allocation.booked = allocation.shape = None
                allocation.claim, allocation.dtype = claim, tensor.dtype
                if not tensor.is_nested:
                    shape = tensor.shape
                    allocation.shape = self.interned.setdefault(shape, shape)
                allocations[key] = allocation
                append(allocation)
            else:
                for part in parts(tensor):
                    self.claim(part, claim)

    def claim_packed(self, packed: object, claim: Claim) -> int:
        allocation = self.allocations.get(id(packed))
        if allocation is None:
            storages = storages_of(packed)  # A bias is not packed, and may be counted already.
            size = sum(storages[key].nbytes() for key in storages.keys() - self.allocations.keys())
            part = Part(packed, size, "cpu", None)
            allocation = self._add(part, self.packed_by.pop(hash(packed), None), claim)
        return allocation.nbytes

    def tokens(self, tensors: list[Tensor]) -> list[object]:
        return by_storage(self.allocations, tensors)

    def enter(self, thread: ThreadState, backward_from: object = None) -> None:
        self.caches.candidates.clear()
        if backward_from is not None and thread.passes == 1:
            self.losses.begin_backward(backward_from)
            self._gradient_buffers.begin_backward()
        elif len(thread.open_calls) == 1:
            self.losses.call_number += 1
            self.caches.begin_call(thread.open_calls[0][0], self.losses.call_number)

    def leave(self, outermost_forward: bool = False, outermost_backward: bool = False) -> None:
        if outermost_forward:  # What a model holds is no sign of garbage.
            self._fewest_allocations = len(self.allocations)
            self.losses.modules_ran = True
            self.offloaded.arrived.clear()
        elif outermost_backward:
            self.losses.end_backward()
            self._gradient_buffers.end_backward()
            self.offloaded.arrived.clear()

    def made(self, value: Any, thread: ThreadState) -> None:
        if isinstance(value, Tensor):
            self.count_parts(value, thread, ())
        elif (device := device_name(value.device)) != "meta" and id(value) not in self.allocations:
            self._add(Part.of_storage(value, device), thread)

    def received(self, tensor: Tensor, thread: ThreadState, *, exported: bool = False) -> None:
        for part in parts(tensor):
            if id(part.holder) not in self.allocations:
                counted = self._foreign.resolve(part, exported=exported)
                if id(counted.holder) not in self.allocations:
                    self._add(counted, thread)

    def resized(self, storage: Any, nbytes_before: int, thread: ThreadState) -> None:
        old = self.allocations.get(id(storage))
        if storage.nbytes() != nbytes_before:
            device = old.device if old is not None else self._device_of(storage)
            if device != "meta":
                self._replace(old, Part.of_storage(storage, device), thread)

    def _device_of(self, storage: Any) -> str:
        device = device_name(storage.device)
        if device == "meta" and any(isinstance(mode, FakeTensorMode) for mode in private.active_modes()):
            # A fake tensor's storage does not know its device: take the one that the program is using.
            return max((allocation.device for allocation in list(self.allocations.values())), default="cpu")
        return device

    def is_wrapper(self, kind: type[Tensor]) -> bool:
        if kind not in self._wrapper_types:
            self._wrapper_types[kind] = wraps_tensors(kind)
            self._on_subclass()
        return self._wrapper_types[kind]

    def count_parts(self, value: object, thread: ThreadState, inputs: object) -> None:
        """Count the storages in an op's result that are neither counted already nor an input's."""
        old: set[int] | None = None
        made = []
        for tensor in (value,) if isinstance(value, Tensor) else find(value):
            for part in parts(tensor):
                holder = part[0]
                if id(holder) in self.allocations or (is_fake(part[3]) and private.is_tracing()):
                    continue
                if old is None:
                    old = {id(part[0]) for tensor in find(inputs) for part in parts(tensor)}
                if id(holder) in old:
                    continue
                label = self._early_labels.pop(holder, None) if self._early_labels else None
                made.append(self._add(part, thread, label))
        if made:
            self.losses.judge_all(made, thread, inputs)

    def count_lifted(self, tensor: Tensor, thread: ThreadState) -> None:
        for part in map(self._foreign.resolve, parts(tensor)):
            if id(part.holder) not in self.allocations:
                self._add(part, thread)

    def run_resizing(self, run: Callable[[], Any], thread: ThreadState, inputs: Any, written: object) -> Any:
        before = {id(part[0]): part for tensor in find(written) for part in parts(tensor)}
        given = find(inputs, torch.UntypedStorage)
        out = run()
        for tensor in find(written):
            for part in parts(tensor):
                earlier = before.pop(id(part[0]), None)
                if earlier is not None and earlier.nbytes != part.nbytes:
                    self._replace(self.allocations.get(id(part[0])), part, thread)
        if not given:
            self.count_parts(out, thread, inputs)
        elif (caller := _unpickler()) is _LOAD:
            self.count_parts(out, thread, ())
        elif caller is _FROM_PROCESS:
            self.count_lifted(out, thread)
        return out

    def note_meta_result(self, op: Any, out: Tensor, args: Any, thread: ThreadState) -> None:
        """Building weights on meta is usual, but multiplying them there is work that goes unmeasured."""
        if op._opname in _PRODUCTS and not (thread.open_calls or thread.passes):
            size = sum(tensor.numel() * tensor.element_size() for tensor in find((out, args)))
            self._ledger.largest_meta_product = max(self._ledger.largest_meta_product, size)

    def note_role(self, role: int, args: Any, kwargs: Any, thread: ThreadState, caller: Any) -> None:
        """Learn what a storage is from the op that is about to run on it."""
        if not (thread.passes or thread.open_calls):
            buffers, sums = self._gradient_buffers, role == ACCUMULATES
            for part in buffers.given_a_gradient(args, kwargs, sums=sums) if role <= WRITES else ():
                self.claim(part, Claim(GRADIENT), displace=False)
        elif not thread.passes:
            if role == WRITES:
                self.caches.written(args[0], self.losses.call_number)
            elif role == ATTENDS:
                self.caches.attend()
        elif role == ACCUMULATES and not (thread.open_calls or thread.optimizers or is_engine(caller)):
            for part in self._gradient_buffers.summed_into(args, kwargs):
                self.claim(part, Claim(GRADIENT), displace=False)

    def note_cast(self, out: Tensor, source: Tensor) -> None:
        """Mark a copy of a weight that is made under autocast."""
        if isinstance(source, torch.nn.Parameter) and private.is_autocast_cast(source, out):
            cached = source.requires_grad and torch.is_autocast_cache_enabled()
            for part in parts(out):
                if (allocation := self.allocations.get(id(part.holder))) is not None:
                    label = CACHED_WEIGHT_CAST if cached else WEIGHT_CAST
                    allocation.site = allocation.site._replace(label=label)

    def _add(self, part: Part, thread: ThreadState | None, claim: Claim | None = None) -> Allocation:
        holder, nbytes, device, tensor = part
        allocation = new_allocation(holder, self.on_free, nbytes, device, thread.cursor if thread else None)
        allocation.claim = claim
        if thread is not None:
            allocation.site = allocating_site(sys._getframe(1), thread.anchor)
        if tensor is not None and not tensor.is_nested:
            allocation.shape, allocation.dtype = tensor.shape, tensor.dtype
        self.allocations[allocation.key] = allocation
        self.log.append(allocation)
        return allocation

    def _replace(self, old: Allocation | None, part: Part, thread: ThreadState) -> None:
        # A resize holds both buffers while it copies, so the new one is logged first.
        allocation = self._add(part, thread, old.claim if old else None)
        if old is not None:
            if part.tensor is None:
                allocation.shape, allocation.dtype = old.shape, old.dtype
            self.log.append(old)


def _unpickler() -> str | None:
    """Who is giving a tensor a storage from outside: `torch.load`, or a queue from another process."""
    found = None
    frame: Any = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if found is None and file == _LOAD and "load" in frame.f_code.co_name:
            return _LOAD
        if file == _FROM_PROCESS:
            found = _FROM_PROCESS
        elif found and file == _DATA_LOADER:
            return None  # Batches arrive in no fixed order, so each counts once the loader hands it over.
        frame = frame.f_back
    return found
