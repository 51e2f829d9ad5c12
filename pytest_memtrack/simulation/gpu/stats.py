"""The counters behind `torch.cuda.memory_stats`."""

from __future__ import annotations

STATS = (
    "allocation",
    "segment",
    "inactive_split",
    "allocated_bytes",
    "reserved_bytes",
    "inactive_split_bytes",
    "requested_bytes",
)
POOLS = ("all", "small_pool", "large_pool")


class Stat:
    __slots__ = ("allocated", "current", "freed", "peak")

    def __init__(self) -> None:
        self.current = self.peak = self.allocated = self.freed = 0


class PoolStats:
    """Where one pool counts: in the device's totals, and in those of all pools of its size."""

    __slots__ = ("_stats",)

    def __init__(self, device: dict[str, dict[str, Stat]], small: bool) -> None:
        kind = "small_pool" if small else "large_pool"
        self._stats = {name: (pools["all"], pools[kind]) for name, pools in device.items()}

    def add(self, name: str, amount: int) -> None:
        for stat in self._stats[name]:
            stat.allocated += amount
            stat.current = level = stat.current + amount
            if level > stat.peak:
                stat.peak = level

    def remove(self, name: str, amount: int) -> None:
        for stat in self._stats[name]:
            stat.freed += amount
            stat.current -= amount
