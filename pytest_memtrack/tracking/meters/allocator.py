"""The `allocator` meter: every byte that torch's allocator hands out, with no dispatch mode."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import MemtrackError
from ...ledger.ledger import Ledger
from ...ledger.position import Cursor
from ...ledger.records import ACTIVATION, NOWHERE, OTHER, Allocation, Claim, Event, Site, new_allocation
from ...runtime.frames import allocating_site
from ...torchlib import private
from ...torchlib.fakes import is_fake
from ...torchlib.storages import Part, parts
from .profiler import FEED, Change
from .protocol import by_storage
from .thread_state import ThreadState

Address = tuple[str, int]
_FAKE = 'Fake tensors allocate nothing, so the allocator meter cannot measure them. Use meter="tensors".'


class AllocatorMeter:
    """Its events arrive late, in batches, so whatever depends on them is deferred with a mark too."""

    sees_threads = False

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._cursor: Cursor | None = None
        self._live: dict[Address, Allocation] = {}
        self._claimed: dict[int, tuple[Address, Claim, weakref.ref[Any]]] = {}
        self._sites: list[Site] = []
        self._since_forward: list[Allocation] | None = None
        self.mark = partial(FEED.mark, self)

    def attach(self, thread: ThreadState) -> None:
        if any(isinstance(mode, private.FakeTensorMode) for mode in private.active_modes()):
            raise MemtrackError(_FAKE)
        FEED.subscribe(self)
        self._cursor = thread.cursor

    def detach(self, thread: ThreadState) -> None:
        FEED.unsubscribe(self)

    def close(self) -> None:
        self._claimed.clear()
        self._live.clear()

    def flush(self) -> bool:
        return FEED.flush()

    def amend_log(self, amend: Callable[[list[Event]], None]) -> None:
        self.mark((self._amend, amend))

    def prepare_for(self, model: nn.Module) -> None:
        """cuBLAS takes its workspace with its first handle. That must not happen inside some module."""
        linear = any(isinstance(module, nn.Linear) for module in model.modules())  # FSDP1 flattens weights.
        for device in {p.device for p in model.parameters() if p.is_cuda and (linear or p.dim() == 2)}:
            with torch.cuda.device(device):
                torch.cuda.current_blas_handle()

    def interrupt(self) -> None:
        """This meter sees no op, so the collection waits for the next outermost call."""

    def claim(self, part: Part, claim: Claim, *, adopt: bool = True, displace: bool = True) -> None:
        storage, nbytes, device, tensor = part
        if is_fake(tensor):
            raise MemtrackError(_FAKE)
        if storage is tensor:
            return
        address = (device, storage.data_ptr())
        earlier = self._claimed.get(id(storage))
        if earlier is not None:
            if not claim.overrides(earlier[1], displace):
                if earlier[0] == address:
                    return
                claim = earlier[1]
            if earlier[0] != address:
                self.mark((self._release, earlier[0]))
        if adopt or earlier is not None:
            self._claimed[id(storage)] = (
                address,
                claim,
                weakref.ref(storage, partial(self._died, id(storage))),
            )
        if nbytes:
            self.mark((self._claim, address, nbytes, claim, adopt, displace))

    def claim_all(self, tensors: list[tuple[Tensor, Claim]]) -> None:
        for tensor, claim in tensors:
            for part in parts(tensor):
                self.claim(part, claim)

    def claim_packed(self, packed: object, claim: Claim) -> int:
        """Unpacking them to learn their size would itself be measured."""
        return 0

    def tokens(self, tensors: list[Tensor]) -> list[object]:
        return by_storage(self._claimed, tensors)

    def made(self, value: Any, thread: ThreadState) -> None:
        """The allocator has reported it already."""

    def received(self, tensor: Tensor, thread: ThreadState, *, exported: bool = False) -> None:
        """The allocator reports shared memory, and knows of no other library's."""

    def resized(self, storage: Any, nbytes_before: int, thread: ThreadState) -> None:
        if earlier := self._claimed.get(id(storage)):
            (device, _), claim, reference = earlier
            address = (device, storage.data_ptr())
            if address != earlier[0]:
                self._claimed[id(storage)] = (address, claim, reference)
                self.mark((self._release, earlier[0]))
                self.mark((self._claim, address, storage.nbytes(), claim, False, True))

    def enter(self, thread: ThreadState, backward_from: object = None) -> None:
        self.mark((self._enter, allocating_site(sys._getframe(1), thread.anchor), backward_from is not None))

    def leave(self, outermost_forward: bool = False, outermost_backward: bool = False) -> None:
        self.mark((self._leave, outermost_forward))

    def on_change(self, change: Change) -> None:
        address = change[:2]
        if change.nbytes > 0:
            self._free(address)  # Whatever was there was freed out of the profiler's sight.
            allocation = self._live[address] = new_allocation(
                self, None, change.nbytes, change.device, self._cursor
            )
            allocation.site = self._sites[-1] if self._sites else NOWHERE
            self._ledger.log.append(allocation)
            if self._since_forward is not None and not self._sites:
                self._since_forward.append(allocation)
        else:
            self._free(address)

    def on_node(self, number: int) -> None:
        if self._cursor is not None:
            self._ledger.log.append((self._cursor.enter_node, number))

    def on_mark(self, event: tuple[Any, ...]) -> None:
        if getattr(event[0], "__self__", None) is self:
            event[0](*event[1:])
        else:
            self._ledger.log.append(event)

    def _amend(self, amend: Callable[[list[Event]], None]) -> None:
        amend(self._ledger.log)

    def _died(self, key: int, _: object) -> None:
        if earlier := self._claimed.pop(key, None):
            self.mark((self._release, earlier[0]))

    def _claim(self, address: Address, nbytes: int, claim: Claim, adopt: bool, displace: bool) -> None:
        allocation = self._live.get(address)
        if allocation is not None:
            if claim.category != OTHER:  # A claim of OTHER only asks that the storage be counted.
                self._ledger.apply_claim(allocation, claim, displace)
        elif adopt and nbytes:
            allocation = self._live[address] = new_allocation(self, None, nbytes, address[0], None)
            allocation.claim = claim
            self._ledger.log.append(allocation)

    def _release(self, address: Address) -> None:
        """The allocator does not report the freeing of a block that is older than the profiler."""
        allocation = self._live.get(address)
        if allocation is not None and allocation.cursor is None:
            self._free(address)

    def _free(self, address: Address) -> None:
        allocation = self._live.pop(address, None)
        if allocation is not None:
            self._ledger.log.append(allocation)

    def _enter(self, site: Site, backward: bool) -> None:
        # No op is visible here, so a loss is known as what comes between a forward pass and its backward.
        if backward:
            for allocation in self._since_forward or ():
                if allocation.booked is None:
                    allocation.hint = ACTIVATION
        self._since_forward = None
        self._sites.append(site)

    def _leave(self, outermost_forward: bool) -> None:
        self._sites.pop()
        if outermost_forward:
            self._since_forward = []
