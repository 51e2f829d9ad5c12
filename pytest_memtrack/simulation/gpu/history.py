"""One allocator's segments and history, in the form of `torch.cuda.memory._snapshot()`."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from .allocator import CachingAllocator
from .blocks import Block
from .settings import ENDLESS

Frames = list[dict[str, Any]]
FIRST_ADDRESS = 0x7F00_0000_0000
EXPANDABLE_SPAN = 2**42


@dataclass(frozen=True)
class Recording:
    """The arguments of `_record_memory_history`."""

    events: bool
    block_frames: bool
    event_frames: bool
    most_events: int
    skipped: frozenset[str] = frozenset()


class History:
    """A listener of one allocator, for as long as there is a recording."""

    def __init__(self, allocator: CachingAllocator, device: int, frames: Callable[[], Frames]) -> None:
        self.events: deque[dict[str, Any]] = deque()
        self.metadata = ""  # The user's label for the events that follow.
        self._allocator, self._device, self._frames = allocator, device, frames
        self._recording: Recording | None = None
        self._block_frames: dict[Block, Frames] = {}
        self._segment_frames: dict[int, Frames] = {}
        self._bases: dict[int, int] = {}
        self._next_base = FIRST_ADDRESS

    def record(self, recording: Recording | None, *, clear: bool = False) -> None:
        self._allocator.apply_frees()
        if self._recording is not None:
            self._allocator.listeners.remove(self)
        self._recording = recording
        if recording is None:
            self.events.clear()
            self._block_frames.clear()
        else:
            self._allocator.listeners.append(self)
            self.events = deque(() if clear else self.events, max(recording.most_events, 1))

    def __call__(self, action: str, block: Block) -> None:
        recording = self._recording
        assert recording is not None
        # The allocator hears of a free some time later, so the stack then is not the one that freed it.
        frames = self._frames() if recording.block_frames and action != "free" else []
        if action == "alloc":
            self._block_frames[block] = frames
        elif action == "free":
            self._block_frames.pop(block, None)
        elif action == "segment_alloc":
            self._segment_frames[block.address] = frames
        for name in ("free_requested", "free_completed") if action == "free" else (action,):
            if recording.events and name not in recording.skipped:
                self.events.append(
                    {
                        "action": name,
                        "addr": self._address(block),
                        "size": block.size if name.startswith("segment") else block.requested,
                        "stream": block.pool.stream,
                        "pool_id": block.pool.private or (0, 0),
                        "user_metadata": self.metadata,
                        "time_us": time.time_ns() // 1000,
                        "frames": frames if recording.event_frames else [],
                    }
                )

    def segments(self) -> list[dict[str, Any]]:
        """As in torch, each mapped stretch of an expandable segment is listed as a segment."""
        self._allocator.apply_frees()
        found = [
            self._segment(list(blocks))
            for pool in self._allocator.pools
            for first in pool.segments.values()
            for mapped, blocks in groupby(_blocks_from(first), lambda block: block.mapped)
            if mapped
        ]
        return sorted(found, key=lambda segment: segment["address"])

    def _segment(self, blocks: list[Block]) -> dict[str, Any]:
        pool, in_use = blocks[0].pool, sum(block.size for block in blocks if block.requested)
        return {
            "device": self._device,
            "address": self._address(blocks[0]),
            "total_size": sum(block.size for block in blocks),
            "allocated_size": in_use,
            "active_size": in_use,
            "requested_size": sum(block.requested for block in blocks),
            "stream": pool.stream,
            "segment_type": "small" if pool.small else "large",
            "segment_pool_id": pool.private or (0, 0),
            "is_expandable": pool.expandable,
            "frames": self._segment_frames.get(blocks[0].address, []),
            "blocks": [
                {
                    "address": self._address(block),
                    "size": block.size,
                    "requested_size": block.requested,
                    "state": "active_allocated" if block.requested else "inactive",
                    "frames": self._block_frames.get(block, []),
                }
                for block in blocks
            ],
        }

    def _address(self, block: Block) -> int:
        """The model's own addresses are too large for the viewer, which holds them as doubles."""
        segment, offset = divmod(block.address, ENDLESS)
        if segment not in self._bases:
            self._bases[segment] = self._next_base
            rest = EXPANDABLE_SPAN if block.pool.expandable else sum(b.size for b in _blocks_from(block))
            self._next_base += rest if block.pool.expandable else offset + rest
        return self._bases[segment] + offset


def _blocks_from(block: Block | None) -> Iterator[Block]:
    while block is not None:
        yield block
        block = block.after
