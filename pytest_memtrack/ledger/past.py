"""Remembers when each phase's and module's figure was set, and what was live then."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping

from .records import FREED, Allocation, ModuleNode

_FEWEST_TO_PRUNE = 10_000


class Past:
    def __init__(self) -> None:
        self.phases: dict[str, int] = {}  # The tick of each one's peak.
        # By module and metric: the ticks at which the call began, and at which it set the figure.
        self.modules: dict[tuple[ModuleNode, str], tuple[int, int]] = {}
        self.freed: list[tuple[Allocation, int, int]] = []  # With the category, and the tick of the free.
        self._limit = _FEWEST_TO_PRUNE
        self._latest = 0  # Of the modules' ticks.
        self._checked = 0  # How many of the freed were there at the last pruning.

    def note(self, module_node: ModuleNode, metric: str, since: int, tick: int) -> None:
        self.modules[module_node, metric] = since, tick
        if tick > self._latest:
            self._latest = tick

    def prune(self, open_ticks: list[int]) -> None:
        """Forget what was live at no tick that matters. `open_ticks` are the peaks of calls under way."""
        # A steady loop sets no new figure, so this first test keeps nothing of it.
        latest = max(self._latest, *self.phases.values(), *open_ticks, 0)
        self.freed[self._checked :] = [each for each in self.freed[self._checked :] if each[0].born <= latest]
        if len(self.freed) > self._limit:
            ticks = sorted({*self.phases.values(), *(tick for _, tick in self.modules.values()), *open_ticks})
            self.freed = [
                entry
                for entry in self.freed
                if bisect_left(ticks, entry[0].born) < bisect_left(ticks, entry[2])
            ]
            self._limit = 2 * len(self.freed) + len(ticks) + _FEWEST_TO_PRUNE
        self._checked = len(self.freed)

    def live_at(
        self, metric: str, phase: str | None, module_node: ModuleNode | None, live: Mapping[int, Allocation]
    ) -> list[tuple[Allocation, int]]:
        """With their categories. For a module, only what was made since its call began."""
        if module_node is not None and (module_node, metric) in self.modules:
            since, tick = self.modules[module_node, metric]
        elif phase is not None and phase in self.phases:
            since, tick = -(2**63), self.phases[phase]
        else:
            return []
        then = [(allocation, category) for allocation, category, died in self.freed if died > tick]
        then += [(allocation, allocation.booked or FREED) for allocation in live.values()]
        return sorted((pair for pair in then if since < pair[0].born <= tick), key=lambda pair: pair[0].born)
