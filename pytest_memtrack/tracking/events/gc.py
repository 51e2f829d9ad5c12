"""Makes garbage collection happen at the same points in every run.

Left automatic, a collection frees tensors in reference cycles whenever Python's counters say so, and the
peak of one loop then differs from run to run.
"""

from __future__ import annotations

import gc
import inspect
import math
import sys
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from types import FrameType

from ...patches import Patches, Undo
from ...torchlib.private import COMPILER_PACKAGE, uncompiled
from .shared_garbage import Shared

# Not off altogether: a test with no steps may still make garbage without end.
_SAFETY_THRESHOLD = 5_000_000
_EARLY_STEPS = 8
_FROZEN_BY_PYTHON = 2_000  # Python 3.12 keeps a few hundred immortal objects there itself.
_SHARE_OF_TIME = 0.02
_GROWTH = 1.25  # Python's own collector waits for the same.
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_next_catch_up = time.monotonic() + 10
_most_blocks = math.inf


def pause(patches: Patches) -> None:
    patches.add(gc, "set_threshold", _raise_threshold)
    if gc.get_freeze_count() < _FROZEN_BY_PYTHON:  # The program's own freeze is not ours to undo.
        _catch_up()
        patches.add(gc, "freeze", _freeze)
        patches.append(gc, "callbacks", _thaw_for_program)
        patches.wrap(gc, "collect", _keep_generations)
        patches.set(Collector, "has_spared", False)


def _raise_threshold() -> Undo:
    thresholds = gc.get_threshold()
    gc.set_threshold(_SAFETY_THRESHOLD if thresholds[0] else 0, *thresholds[1:])
    return lambda: gc.set_threshold(*thresholds)


def _freeze() -> Undo:
    gc.freeze()  # So that our collections visit only what the test made.
    return gc.unfreeze


def _catch_up() -> None:
    """Freezing resets the collector's counters, so a run of tracked tests would never collect in full.

    The clock bounds garbage of a few large objects, such as tensors. It cannot bound many small ones, since
    the more there are, the longer a collection takes and the later the next one is due.
    """
    global _next_catch_up, _most_blocks
    start = time.monotonic()
    if start > _next_catch_up or sys.getallocatedblocks() > _most_blocks:
        gc.collect()
        _next_catch_up = start + (time.monotonic() - start) / _SHARE_OF_TIME
        _most_blocks = sys.getallocatedblocks() * _GROWTH


def _thaw_for_program(phase: str, info: dict[str, int]) -> None:
    """A gc.collect() of the program's own must still reach older objects."""
    if info["generation"] == 2 and not Collector.running:
        gc.unfreeze() if phase == "start" else gc.freeze()


def _keep_generations(original: Callable[..., int]) -> Callable[[int], int]:
    """Make the program's gc.collect(0) and gc.collect(1) free what they would untracked.

    What outlives such a collection is too old for the next. It is frozen, so that ours spare it too.
    """
    previous = 2

    @uncompiled
    def collect(generation: int = 2) -> int:
        nonlocal previous
        found = original(generation)
        if Collector.running or _thaw_for_program not in gc.callbacks:
            return found
        caller = sys._getframe().f_back
        if caller and caller.f_globals.get("__package__") == COMPILER_PACKAGE:
            return found  # torch.compile collects too, but only in whichever test compiles first.
        if generation < 2:
            if generation > previous:
                gc.unfreeze()
            found += Collector.run(original)  # Our own collections have aged what this one would have freed.
            gc.freeze()
            Collector.has_spared = True
        previous = generation
        return found

    return collect


def is_programs_own(phase: str, info: dict[str, int]) -> bool:
    """For a callback of `gc`: whether the program is starting a collection. Python's own come by chance."""
    automatic = gc.isenabled() and 0 < gc.get_threshold()[0] < gc.get_count()[0]
    return phase == "start" and not Collector.running and not automatic


def unreachable(generation: int = 2) -> list[object]:
    """The garbage that a collection would free now. It is left for the next one, a generation older."""
    flags, start = gc.get_debug(), len(gc.garbage)
    gc.set_debug(flags | gc.DEBUG_SAVEALL)
    try:
        Collector.run(partial(gc.collect, generation))
        return gc.garbage[start:]
    finally:
        del gc.garbage[start:]
        gc.set_debug(flags)


def unreachable_though_spared() -> list[object]:
    """The same, with what outlived the program's young collections. That visits the whole heap."""
    gc.unfreeze()
    try:
        return unreachable()
    finally:
        gc.freeze()


def _collect_keeping_shared(full: bool, ignored: Container[int]) -> int:
    garbage = unreachable(2 if full else 0)  # Each collection of ours leaves the young generations empty.
    if full and not garbage:
        return 0
    shared = Shared([each for each in garbage if id(each) not in ignored])
    del garbage
    found = Collector.run(partial(gc.collect, 2 if full else 1))
    shared.leave_as_garbage()
    return found


class ImportFrames:
    """Some imports, torch's among them, leave their callers' frames in a cycle, with all their locals.

    That happens only to whichever test imports first, so it must not count as that test's garbage.
    """

    def __init__(self) -> None:
        self._modules = len(sys.modules)
        self.not_cleared: set[int] = set()  # The ids of generators' frames, until the next collection.

    def release(self) -> None:
        if len(sys.modules) == self._modules:
            return
        self._modules = len(sys.modules)
        callers: set[FrameType] = set()
        for found in gc.get_objects():
            if type(found) is FrameType and found.f_code.co_filename.startswith("<frozen importlib"):
                frame = found.f_back
                while frame is not None and frame not in callers:
                    callers.add(frame)
                    frame = frame.f_back
        for frame in callers:
            if frame.f_code.co_flags & _RESUMABLE:  # Clearing would close it.
                self.not_cleared.add(id(frame))
            else:
                with suppress(RuntimeError):  # It is still running.
                    frame.clear()


class Collector:
    """Collects at step ends: in full while that frees tensors, and at doubling intervals once it does not."""

    running = False
    has_spared = False  # Whether anything is frozen for having outlived a young collection of the program's.

    def __init__(self, frees_storage: Callable[[Callable[[], int]], bool]) -> None:
        self._frees_storage = frees_storage
        self._empty_collections = 0

    @staticmethod
    def run(collect: Callable[[], int]) -> int:
        """Run a collection that is not the program's."""
        Collector.running = True
        try:
            return collect()
        finally:
            Collector.running = False

    def restart(self) -> None:
        self._empty_collections = 0

    def collect(self, *, full: bool, incidental: bool, ignored: Container[int]) -> bool:
        """Whether it freed any tensor.

        Garbage that is not the test's keeps nothing alive: all of it if `incidental`, or the `ignored` ids.
        """
        full |= self._empty_collections < _EARLY_STEPS or self._empty_collections.bit_count() == 1
        plain = partial(self.run, partial(gc.collect, 2 if full else 1))
        freed = self._frees_storage(plain if incidental else partial(_collect_keeping_shared, full, ignored))
        self._empty_collections = 0 if freed else self._empty_collections + 1
        return freed
