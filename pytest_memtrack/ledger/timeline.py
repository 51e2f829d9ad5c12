"""Memory over time, in bounded space."""

from __future__ import annotations

from .records import Level, Place

_MAX_STRETCHES = 400

Sample = tuple[int, Level, Place, int]  # The tick, the level, the place and the step.


class Timeline:
    """Equal stretches of ticks, each kept as its highest sample and its last. They double to stay few."""

    def __init__(self, first: Sample) -> None:
        self._first = first
        self._width = 1
        self._highs: list[Sample] = []
        self._lasts: list[Sample] = []
        self.highest: Sample = first  # Of the open stretch. The device's ledger raises it.
        self.end = first[0] + 1  # The device's ledger calls `cut` on reaching this tick.

    def cut(self, last: Sample) -> None:
        self._highs.append(self.highest)
        self._lasts.append(last)
        if len(self._lasts) == _MAX_STRETCHES:
            pairs = zip(self._highs[::2], self._highs[1::2], strict=True)
            self._highs = [b if b[1][0] > a[1][0] else a for a, b in pairs]
            del self._lasts[::2]
            self._width *= 2
        self.highest = last
        self.end = last[0] + self._width

    def forget_steps(self) -> None:
        """What were taken for steps so far turned out to be parts of the first."""
        self._first, self.highest = _in_first_step([self._first, self.highest])
        if self._lasts and self._lasts[-1][3]:
            self._highs, self._lasts = _in_first_step(self._highs), _in_first_step(self._lasts)

    def samples(self, now: Sample) -> list[Sample]:
        stretches = zip(self._highs, self._lasts, strict=True)
        kept = [self._first, *(sample for pair in stretches for sample in pair), self.highest, now]
        return list({sample[0]: sample for sample in kept}.values())


def _in_first_step(samples: list[Sample]) -> list[Sample]:
    return [(tick, level, place, 0) for tick, level, place, _ in samples]
