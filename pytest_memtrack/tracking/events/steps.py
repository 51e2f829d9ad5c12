"""Decides where iterations end, and collects garbage there."""

from __future__ import annotations

from ...ledger.records import ModuleNode
from ...torchlib.private import uncompiled
from ..state import State
from .gc import Collector

# Each displaces those before it as the sign that an iteration has ended.
_RANKS = {None: 0, "forward": 1, "optimizer": 2, "step": 3}
_CALLS_BETWEEN_SYNCS = 2_000
_EARLY_CALLS, _BATCH = 8, 64


class StepDetector:
    def __init__(self, state: State) -> None:
        self.source: str | None = None
        self._state = state
        self._collector = Collector(state.meter.frees_storage)
        self._collector_between = Collector(state.meter.frees_storage)
        self._called: set[ModuleNode] = set()  # Outermost, since the last collection.
        self.compiler_ran = False
        self._collection_owed = False
        self._first_called: ModuleNode | None = None
        self._ended = 0
        self._calls = 0  # Outermost ones, since an iteration last ended.

    def before_call(self, module_node: ModuleNode) -> None:
        if self._collection_owed and (module_node is self._first_called or self.source != "forward"):
            self._collect(step_has_ended=True)
        else:  # An evaluation loop ends no iteration, but its garbage must not pile up.
            self.collect_between(module_node in self._called)
        self._called.add(module_node)
        self._first_called = self._first_called or module_node

    def collect_between(self, due: bool) -> None:
        # The compiler leaves its inputs in cycles, so whichever test compiled first would read higher.
        compiled, self.compiler_ran = self.compiler_ran, False
        if compiled:
            self._collector_between.restart()
        if due or compiled:
            with self._state.lock:
                self._collect(step_has_ended=False, collector=self._collector_between)

    def after_call(self, module_node: ModuleNode) -> None:
        self._calls += 1
        if module_node is self._first_called and self.source in (None, "forward"):
            self.end("forward")
        elif self._calls > _CALLS_BETWEEN_SYNCS + len(self._state.registry.by_id):
            self._calls = 0
            self._state.sync(working=True)

    @uncompiled
    def end(self, source: str) -> None:
        if _RANKS[source] < _RANKS[self.source]:
            return
        state = self._state
        with state.lock:
            first, self.source, self._calls = source != self.source, source, 0
            if first:
                self._collector.restart()
                state.meter.mark((state.ledger.restart_steps, source))
            self._ended = 1 if first else self._ended + 1
            # A solver or a decoder calls its module thousands of times, so those are synced in batches.
            waits = source == "forward" and not (1 < self._ended <= _EARLY_CALLS or self._ended % _BATCH == 0)
            if not waits or state.scanner.changed:
                state.sync(working=True)
            # A forward call's graph is still alive here, and a first optimizer step is often the only one.
            # Their garbage waits until another iteration begins.
            self._collection_owed = source == "forward" or (
                first and source == "optimizer" and self._first_called is not None
            )
            if not self._collection_owed:
                self._collect(step_has_ended=False)
            state.meter.mark((state.ledger.end_step,))

    def _collect(self, *, step_has_ended: bool, collector: Collector | None = None) -> None:
        meter, ledger = self._state.meter, self._state.ledger
        step_has_ended |= self._collection_owed and collector is not None
        self._collection_owed &= collector is not None
        self._called.clear()
        meter.mark((ledger.begin_collection,))
        (collector or self._collector).collect()
        meter.mark((ledger.end_collection, step_has_ended))
