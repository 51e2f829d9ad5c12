"""One device's figures as they would be if the tracker collected no garbage.

The tracker collects at fixed points, so that figures repeat. What it frees would otherwise stay, so here it
stays until the program collects for itself.
"""

from __future__ import annotations

from operator import add

from .device import BytesByOrigin, DeviceLedger, bytes_by_origin
from .records import EMPTY, Allocation


class Garbage:
    def __init__(self, device_ledger: DeviceLedger) -> None:
        self._device_ledger = device_ledger
        self.levels = list(EMPTY)  # What only the tracker has freed, and so would still be there.
        self.held: BytesByOrigin = {}
        self.made = 0  # The bytes of it that are not older than tracking.
        self.ever = False
        self._regions: dict[object, list[int]] = {}  # Each open one's total at entry, and its highest.
        self.reset_peak()

    def reset_peak(self) -> None:
        self._device_ledger.begin(self)
        self.highest = list(map(add, self._device_ledger.levels, self.levels))  # The total, and by category.
        self.most = 0
        self.most_held: BytesByOrigin = {}

    def add(self, collected: list[tuple[Allocation, int]]) -> None:
        self.settle(counts=True)
        self.ever = True
        for allocation, category in collected:
            self.levels[0] += allocation.nbytes
            self.levels[category] += allocation.nbytes
            self.made += allocation.nbytes if allocation.born > 0 else 0
        for key, (size, count) in bytes_by_origin(collected).items():
            size_before, count_before = self.held.get(key, (0, 0))
            self.held[key] = (size_before + size, count_before + count)

    def release(self) -> None:
        """The program collected. Garbage that nothing was allocated on top of has cost nothing."""
        if self.levels[0]:
            self.settle()
            self.levels, self.held, self.made = list(EMPTY), {}, 0

    def settle(self, *, counts: bool = False) -> None:
        """Take in the stretch since the last call, during which the garbage was constant."""
        device_ledger = self._device_ledger
        watch = device_ledger.end(self)
        device_ledger.begin(self)
        peaks = device_ledger.take_recent_peaks()
        peaks[0] = watch.peak[0]
        self.highest = list(map(max, self.highest, map(add, peaks, self.levels)))
        for region in self._regions.values():
            region[1] = max(region[1], peaks[0] + self.levels[0])
        if (counts or watch.peak[0] > watch.entry[0]) and self.levels[0] > self.most:
            self.most, self.most_held = self.levels[0], dict(self.held)

    def begin_region(self, span: object) -> None:
        self.settle()
        self._regions[span] = [self._device_ledger.levels[0] + self.levels[0]] * 2

    def end_region(self, span: object) -> tuple[int, int]:
        """Its peak and its net change."""
        self.settle()
        entry, highest = self._regions.pop(span)
        return highest - entry, self._device_ledger.levels[0] + self.levels[0] - entry

    def cyclic(self) -> tuple[int, BytesByOrigin]:
        """The most garbage that there was at once, and what it was."""
        return (self.levels[0], self.held) if self.levels[0] > self.most else (self.most, self.most_held)
