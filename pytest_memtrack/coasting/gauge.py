"""The simulated card's level as it would be had nothing been skipped.

A skipped call owes the memory that it would have left behind: its activations, and then its gradients. Owed
bytes are only a number. They are really allocated as soon as they would be part of a new peak.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ..ledger.records import GRADIENT, NOWHERE, Allocation, Claim, ModuleNode, Site, new_allocation
from ..simulation.gpu.allocator import CachingAllocator
from ..simulation.gpu.blocks import Block
from ..simulation.gpu.settings import SMALL_REQUEST
from ..simulation.ops.shape_cache import New
from ..simulation.state import Run
from ..simulation.tensor import META, wrap
from ..simulation.values.backing import Backing, backing
from ..torchlib.fakes import is_plain_simulated
from ..torchlib.private import no_torch_dispatch, uncompiled
from ..torchlib.storages import device_name, rounded
from ..tracking.meters.tensors import TensorMeter
from ..tracking.session import Session
from .nesting import Unskippable
from .tape import Replay, Tape

# Skipped work may pass the peak so far by this share. Without it, a kept loss would stop all skipping.
SLACK = 0.004
_NEARLY_FULL = 0.05  # Of the card, left as headroom.
_OPS_FOR_DOUBTS = 100_000  # In forward passes. More would bring the limit of work too near.


class Piece(NamedTuple):
    """One storage that a call made."""

    size: int
    site: Site
    claim: Claim | None

    @classmethod
    def of(cls, allocation: Allocation, category: int) -> Piece:
        owner: ModuleNode | None = getattr(allocation, "module_node", None)
        return cls(allocation.nbytes, allocation.site, allocation.claim or Claim(category, owner))


class Debt(Protocol):
    def pay(self) -> None: ...

    def distrust(self) -> None: ...


class Watch:
    """The highest level since it was made."""

    def __init__(self, level: int) -> None:
        self.entry = self.high = level

    @property
    def rise(self) -> int:
        return self.high - self.entry


class Gauge:
    """Levels are in requested bytes, which unlike block sizes do not depend on the allocator's history."""

    def __init__(self, run: Run, session: Session) -> None:
        assert isinstance(session.meter, TensorMeter)
        self.run, self.session, self.meter = run, session, session.meter
        self.owed = 0
        self.requested = 0  # By all requests so far.
        self.peak = 0
        self.ops_for_doubts = _OPS_FOR_DOUBTS  # Left for calls that are unlikely to set a peak, but might.
        self.activations = weakref.WeakSet[Debt]()
        self._gradients: dict[
            int, tuple[Allocation, GradientForm, Replay]
        ] = {}  # Owed, by their storage's id.
        self.before_paying: Callable[[], None] = lambda: None
        self._watches = weakref.WeakSet[Watch]()
        self.replays: list[Replay] = []  # To be made once the backward pass under way has ended.
        self._used: dict[int, CachingAllocator] = {}
        self._is_paying = False
        self._high = 0  # Since the watches were brought up to date.

    @property
    def allocator(self) -> CachingAllocator | None:
        """None unless the job uses exactly one GPU, which is all that skipping follows."""
        return next(iter(self._used.values())) if len(self._used) == 1 else None

    @property
    def device(self) -> torch.device:
        return torch.device("cuda", next(iter(self._used)))

    @property
    def owes_gradients(self) -> bool:
        return bool(self._gradients)

    @property
    def is_nearly_full(self) -> bool:
        """So near that fragmentation could decide the verdict."""
        allocator = self.allocator
        if allocator is None or allocator.capacity is None or allocator.headroom is None:
            return False
        return 0 <= allocator.headroom < allocator.capacity * _NEARLY_FULL

    def large_blocks(self) -> int:
        """Apart from those of gradients that are only promised."""
        owed = sum([form.piece.size > SMALL_REQUEST for _, form, _ in self._gradients.values()])
        with self.run.lock:
            return owed + sum(each.stats["allocation"]["large_pool"].current for each in self._used.values())

    def level(self) -> int:
        allocators = self._used.values()
        with self.run.lock:
            return self.owed + sum([each.stats["requested_bytes"]["all"].current for each in allocators])

    def has_room_for(self, rise: int) -> bool:
        """Whether the level can rise that far without setting a new peak, or filling the card."""
        if (allocator := self.allocator) is None:
            return False
        slack = int(self.peak * SLACK)
        if allocator.headroom is not None and allocator.headroom >= 0:
            slack = min(slack, allocator.headroom)
        return self.level() + rise <= self.peak + slack

    def watch(self) -> Watch:
        self.look()
        self._watches.add(watch := Watch(self.level()))
        return watch

    def look(self) -> None:
        """Bring the watches up to date."""
        for watch in self._watches:
            watch.high = max(watch.high, self._high)
        self._high = 0

    def reach(self, rise: int) -> None:
        """Skipped work would have raised the level that far for a moment."""
        self._high = max(self._high, self.level() + rise)

    def around_allocate(self, allocate: Callable[[int, int], Block]) -> Callable[[int, int], Block]:
        allocators = self.run.allocators

        @functools.wraps(allocate)
        def gauged(index: int, size: int) -> Block:
            if self.owed and not self._is_paying and not self.has_room_for(size):
                self.pay()
            block = allocate(index, size)
            self.requested += size
            allocator = self._used[index] = allocators[index]
            level = allocator._stats["requested_bytes"]["all"].current
            if level > self.peak:
                self.peak = level
            if level + self.owed > self._high:
                self._high = level + self.owed
            return block

        return gauged

    def pay(self) -> None:
        self.pay_gradients()
        self._is_paying = True
        try:
            for debt in list(self.activations):
                debt.pay()
        finally:
            self._is_paying = False

    def pay_gradients(self, also: Iterable[Replay] = ()) -> None:
        """`also` are replayed even if they left no new gradients."""
        self.before_paying()
        gradients, self._gradients = self._gradients, {}
        by_replay: dict[Replay, list[tuple[Any, GradientForm]]] = {replay: [] for replay in also}
        for reference, form, replay in gradients.values():
            by_replay.setdefault(replay, []).append((reference(), form))
        self._is_paying = True
        try:
            for replay, owed in by_replay.items():
                self.owed -= sum(form.piece.size for _, form in owed)
                places, allocator = {form.place for _, form in owed if form.place is not None}, self.allocator
                with self.run.lock:
                    self._give(owed, replay.run(allocator, places, self.has_room_for) if allocator else {})
        finally:
            self._is_paying = False

    def _give(self, owed: list[tuple[Any, GradientForm]], blocks: dict[int, Block]) -> None:
        """Gradients that were views of one block, as FSDP's are, share it again."""
        holders: dict[int | None, Backing] = {}
        for place, block in blocks.items():
            holder = holders[place] = Backing(self.device)
            holder.run, holder.block = self.run, block
        for storage, form in owed:
            if storage is not None and form.piece.size:
                if form.place in holders:
                    storage.block_holder = holders[form.place]
                else:
                    storage.simulated.hold(form.piece.size)
                self._count(storage, form.piece)

    def hold(self, piece: Piece) -> object:
        """Allocate a piece, for as long as the result lives."""
        holder = Backing(self.device)
        holder.hold(piece.size)
        self._count(holder, piece)
        return holder

    def new_tensor(self, plan: New, site: Site) -> Tensor:
        """A tensor of unknown values, made several times faster than by an op."""
        with no_torch_dispatch():
            tensor = plan.build(())
        storage, device = tensor.untyped_storage(), device_name(plan.device)
        if (thread := self.session.state_for_this_thread()) is not None:
            size = rounded(storage.nbytes(), device)
            allocation = new_allocation(storage, self.meter.on_free, size, device, thread.cursor)
            allocation.site, allocation.shape, allocation.dtype = site, tuple(plan.shape), plan.dtype
            self.meter.losses.judge(allocation, thread, ())
            self.meter.allocations[allocation.key] = allocation
            self.meter.log.append(allocation)
        return tensor

    def _count(self, holder: object, piece: Piece) -> None:
        if (thread := self.session.state_for_any_thread()) is not None:
            allocation = new_allocation(
                holder, self.meter.on_free, piece.size, str(self.device), thread.cursor
            )
            allocation.site, allocation.claim = piece.site, piece.claim
            self.meter.allocations[allocation.key] = allocation
            self.meter.log.append(allocation)

    def allocation_of(self, tensor: Tensor) -> Allocation | None:
        return self.meter.allocations.get(id(tensor.untyped_storage()))

    def is_live(self, allocation: Allocation) -> bool:
        return self.meter.allocations.get(allocation.key) is allocation

    def owed_gradient(self, form: GradientForm, replay: Replay) -> Tensor:
        """A gradient that takes no memory until it is paid. Call it with dispatch modes off."""
        if form.wrapper is not None:
            kind, name, context, shape, stride = form.wrapper
            inner = self.owed_gradient(form._replace(wrapper=None), replay)
            return kind.__tensor_unflatten__({name: inner, **context[0]}, context[1], shape, stride)  # type: ignore[no-any-return]
        meta = torch.empty_strided(form.shape, form.stride, dtype=form.dtype, device=META)
        storage: Any = meta.untyped_storage()
        record = storage.simulated = Backing(form.device)
        record.run = self.run
        # The tracker must know the storage, or it would take the gradient for one from before tracking.
        allocation = new_allocation(storage, self._forget_gradient, 0, "", None)
        allocation.claim = form.piece.claim
        self.meter.allocations[allocation.key] = allocation
        self._gradients[allocation.key] = (allocation, form, replay)
        self.owed += form.piece.size
        return wrap(meta, form.device)

    @uncompiled
    def _forget_gradient(self, allocation: Allocation) -> None:
        if self.is_live(allocation):
            del self.meter.allocations[allocation.key]
        if (entry := self._gradients.pop(allocation.key, None)) is not None:
            self.owed -= entry[1].piece.size

    def is_owed(self, gradient: Tensor) -> bool:
        return bool(self._gradients) and id(local(gradient).untyped_storage()) in self._gradients


def local(tensor: Any) -> Tensor:
    """The shard of a DTensor, or else the tensor itself."""
    return getattr(tensor, "_local_tensor", tensor)  # type: ignore[no-any-return]


class GradientForm(NamedTuple):
    shape: torch.Size
    stride: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    piece: Piece  # Its size is zero for a view of a lasting buffer, such as DDP's bucket.
    wrapper: tuple[Any, ...] | None  # How to make a DTensor of it.
    place: int | None  # Of its request on the tape.

    @classmethod
    def of(cls, gradient: Any, allocation: Allocation | None, tape: Tape) -> GradientForm:
        inner, wrapper = local(gradient), None
        if not is_plain_simulated(inner) or inner.device.type != "cuda":
            raise Unskippable
        if inner is not gradient:
            (name, *others), context = gradient.__tensor_flatten__()
            others = {other: getattr(gradient, other) for other in others}
            wrapper = (type(gradient), name, (others, context), gradient.shape, gradient.stride())
        size = inner.numel() * inner.element_size()
        piece = Piece.of(allocation, GRADIENT)._replace(size=size) if allocation else Piece(0, NOWHERE, None)
        place = tape.position_of(backing(inner).block) if allocation else None
        return cls(inner.shape, inner.stride(), inner.dtype, inner.device, piece, wrapper, place)
