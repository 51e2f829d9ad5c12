"""Decides where iterations end, and collects garbage there."""

from __future__ import annotations

import gc
from typing import ClassVar

from ...ledger.records import ModuleNode
from ...torchlib.private import uncompiled
from ..state import State
from .gc import Collector, ImportFrames, is_programs_own
from .leaks import LeakWatcher

# Each displaces those before it as the sign that an iteration has ended.
_RANKS = {None: 0, "forward": 1, "optimizer": 2, "step": 3}
_CALLS_BETWEEN_SYNCS = 2_000
_EARLY_CALLS, _BATCH = 8, 64


class StepDetector:
    running: ClassVar[list[StepDetector]] = []  # Trackers can nest, and one's collection frees for all.

    def __init__(self, state: State) -> None:
        self.source: str | None = None
        self.leaks: LeakWatcher | None = None  # Set under mem_no_leak.
        self._state = state
        self._collector = Collector(state.meter.frees_storage)
        self._collector_between = Collector(state.meter.frees_storage)
        self._called: set[ModuleNode] = set()  # Outermost, since the last collection.
        self.compiler_ran = False
        self._import_frames = ImportFrames()
        self._collection_owed = False
        self._first_called: ModuleNode | None = None
        self._ended = 0
        self._calls = 0  # Outermost ones, since an iteration last ended.

    def start(self) -> None:
        self._state.patches.append(StepDetector, "running", self)
        self._state.patches.append(gc, "callbacks", self._on_collection)

    @uncompiled
    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        if self._state.running and is_programs_own(phase, info):
            self._state.meter.mark((self._state.ledger.program_collects,))

    def before_call(self, module_node: ModuleNode) -> None:
        if self._collection_owed and (module_node is self._first_called or self.source != "forward"):
            self._collect(step_has_ended=True)
        else:  # An evaluation loop ends no iteration, but its garbage must not pile up.
            self.collect_between(module_node in self._called)
        self._called.add(module_node)
        if module_node is self._first_called and self.source == "forward":
            self._state.meter.mark((self._state.ledger.begin_step,))
        self._first_called = self._first_called or module_node
        if self.leaks is not None:
            self.leaks.before_call()

    def drop_incidental_garbage(self) -> None:
        """That of a first import or compilation, which only one test of a run would have."""
        self._import_frames.release()
        self.collect_between(False)

    def collect_between(self, due: bool) -> None:
        if due or self.compiler_ran:
            with self._state.lock:
                self._collect(step_has_ended=False, collector=self._collector_between)

    def before_backward(self, outputs: object) -> None:
        if self.leaks is not None:
            self.leaks.before_backward(outputs)

    def after_call(self, module_node: ModuleNode, result: object) -> None:
        self._calls += 1
        if self.leaks is not None:
            self.leaks.after_call(module_node, result)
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
            if self.leaks is not None:
                self.leaks.end_step(source, first=first)

    def _collect(self, *, step_has_ended: bool, collector: Collector | None = None) -> None:
        step_has_ended |= self._collection_owed and collector is not None
        self._collection_owed &= collector is not None
        self._called.clear()
        collector = collector or self._collector
        self._import_frames.release()
        # The compiler leaves its inputs in cycles, for whichever test compiled first. That is not counted.
        compiled, self.compiler_ran = self.compiler_ran, False
        if compiled:
            collector.restart()
        states = [] if compiled else [each._state for each in self.running if each._state.running]
        for state in states:
            state.meter.mark((state.ledger.begin_collection,))
        leaks = None if compiled else self.leaks
        full = leaks is not None and leaks.before_collection()
        freed = collector.collect(full=full, incidental=compiled, ignored=self._import_frames.not_cleared)
        self._import_frames.not_cleared.clear()
        if leaks is not None:
            leaks.collections_that_freed += freed
        for state in states:
            state.meter.mark((state.ledger.end_collection, step_has_ended))
