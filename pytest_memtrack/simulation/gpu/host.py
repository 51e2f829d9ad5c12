"""Counts host memory, with pinned blocks rounded as `ATen/core/CachingHostAllocator.h` rounds them."""

from __future__ import annotations

from collections import deque

from .settings import Settings


class HostMemory:
    def __init__(self) -> None:
        self.pinned_any = False
        self._bytes = self._rounding = 0
        self._peak = self._rounded_peak = 0
        self.freed: deque[tuple[int, int]] = deque()  # A finalizer can run at any time, so it leaves a note.

    @property
    def rounding_at_peak(self) -> int:
        """How much higher the peak is for the rounding."""
        return self._rounded_peak - self._peak

    def add(self, size: int, rounding: int) -> None:
        while self.freed:
            freed_size, freed_rounding = self.freed.popleft()
            self._bytes -= freed_size
            self._rounding -= freed_rounding
        self._bytes += size
        self._rounding += rounding
        self._peak = max(self._peak, self._bytes)
        self._rounded_peak = max(self._rounded_peak, self._bytes + self._rounding)


class HostBlock:
    """Counts for as long as it lives."""

    def __init__(self, memory: HostMemory, size: int) -> None:
        self._memory, self._size, self._rounding = memory, size, 0
        memory.add(size, 0)

    def pin(self, settings: Settings) -> None:
        self._memory.pinned_any = True
        if not self._rounding and 0 < self._size <= min(
            settings.pinned_max_rounded, settings.pinned_max_cached
        ):
            self._rounding = (1 << (self._size - 1).bit_length()) - self._size
            self._memory.add(0, self._rounding)

    def __del__(self) -> None:
        self._memory.freed.append((self._size, self._rounding))
