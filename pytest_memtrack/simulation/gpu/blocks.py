"""What the caching allocator keeps: blocks, the pools that they belong to, and statistics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field


class Stat:
    __slots__ = ("allocated", "current", "freed", "peak")

    def __init__(self) -> None:
        self.current = self.peak = self.allocated = self.freed = 0


# As torch.cuda.memory_stats names them: each count, and the bytes that go with it.
COUNTERS = {
    "allocation": "allocated_bytes",
    "segment": "reserved_bytes",
    "inactive_split": "inactive_split_bytes",
}
STATS = (*COUNTERS, *COUNTERS.values(), "requested_bytes")
POOLS = ("all", "small_pool", "large_pool")
PoolId = tuple[int, int]  # Names a private pool, as `torch.cuda.graph_pool_handle()` does.


@dataclass(eq=False)
class Pool:
    stream: int
    private: PoolId | None
    small: bool
    expandable: bool
    page: int  # The size of a shared segment, and the step by which an expandable one grows.
    stats: dict[str, tuple[Stat, Stat]]  # The device's total, and that of all pools of this size.
    free: list[tuple[int, int, Block]] = field(default_factory=list)  # By size, then address.
    unmapped: list[Block] = field(default_factory=list)
    segments: dict[int, Block] = field(default_factory=dict)  # Each one's first block, by address.
    cached: int = 0  # The bytes of its free blocks.
    idle: int = 0  # Those of them that could go back to the driver: whole segments or pages.

    def count(self, name: str, change: int) -> None:
        for stat in self.stats[name]:
            stat.current += change
            if change < 0:
                stat.freed -= change
            else:
                stat.allocated += change
                if stat.current > stat.peak:
                    stat.peak = stat.current


@dataclass(eq=False, slots=True, repr=False)
class Block:
    pool: Pool
    address: int
    size: int
    requested: int = 0  # Zero while free.
    mapped: bool = True  # False for the part of an expandable segment that has no memory behind it.
    before: Block | None = None
    after: Block | None = None


@dataclass(eq=False, slots=True)
class Successor:
    """Takes over `original` if that is the very next block to be freed. If not, it is a new request."""

    original: Block | Successor
    requested: int
    stream: int
    block: Block | None = None


# Hears "alloc", "free", "segment_alloc", "segment_free", "segment_map" and "segment_unmap".
Listener = Callable[[str, Block], None]
