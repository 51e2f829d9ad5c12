"""Memory over time, in bounded space."""

from __future__ import annotations

from typing import NamedTuple

from .records import Level, Place

_MAX_STRETCHES = 400


class Sample(NamedTuple):
    tick: int
    level: Level
    place: Place
    step: int


class Timeline:
    """Equal stretches of ticks, each kept as its highest sample and its last. They double to stay few."""

    def __init__(self, first: Sample) -> None:
        self._first = first
        self._width = 1
        self._stretches: list[tuple[Sample, Sample]] = []
        self.highest: Sample = first  # Of the open stretch. The device's ledger raises it.
        self.end = first.tick + 1  # The device's ledger calls `cut` on reaching this tick.

    def cut(self, last: Sample) -> None:
        self._stretches.append((self.highest, last))
        if len(self._stretches) == _MAX_STRETCHES:
            pairs = zip(self._stretches[::2], self._stretches[1::2], strict=True)
            self._stretches = [(b[0] if b[0].level[0] > a[0].level[0] else a[0], b[1]) for a, b in pairs]
            self._width *= 2
        self.highest = last
        self.end = last.tick + self._width

    def forget_steps(self) -> None:
        """What were taken for steps so far turned out to be parts of the first."""
        self._first, self.highest = self._first._replace(step=0), self.highest._replace(step=0)
        if self._stretches and self._stretches[-1][1].step:
            self._stretches = [(a._replace(step=0), b._replace(step=0)) for a, b in self._stretches]

    def samples(self, now: Sample) -> list[Sample]:
        kept = [self._first, *(sample for pair in self._stretches for sample in pair), self.highest, now]
        return list({sample.tick: sample for sample in kept}.values())
