"""The `memtrack` fixture's tracker, and its work with pytest-benchmark."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pytest

from ...measurement import Measurement
from ...results import Timing
from ...torchlib.modes import below_modes_since, ordinary_modes
from ...torchlib.seeding import has_real_peers, random_state_restored, synchronize
from ...tracker import Tracker

T = TypeVar("T")


class MemtrackFixture(Tracker):
    """A Tracker that the plugin starts and stops around the test's body."""

    def __init__(self, item: pytest.Item, meter: str) -> None:
        super().__init__(meter=meter)
        self._test_item = item
        self._benchmarked_call: Measurement | None = None
        self._outer_modes: list[object] = []

    def __enter__(self) -> MemtrackFixture:
        self._outer_modes = ordinary_modes()
        return super().__enter__()

    def benchmark(self, benchmark: Any, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Time `fn` with tracking off, then measure one more call and return its result.

        Budgets and baselines judge that call alone. `benchmark` is pytest-benchmark's fixture.
        """
        __tracebackhide__ = True
        if not hasattr(benchmark, "extra_info"):
            raise TypeError("memtrack.benchmark takes the benchmark fixture first, then the function to time")

        @functools.wraps(fn)
        def timed() -> None:
            fn(*args, **kwargs)
            synchronize()

        self.__exit__(None, None, None)
        try:
            # The number of rounds depends on the clock, and must not decide what the measured call draws.
            with random_state_restored():
                synchronize()
                self._run_timed(benchmark, timed)
        finally:
            with below_modes_since(self._outer_modes):
                self.__enter__()
        self.track(args, kwargs)
        result = fn(*args, **kwargs)
        self._benchmarked_call = self.measurement()
        return result

    def _run_timed(self, benchmark: Any, timed: Callable[[], None]) -> None:
        __tracebackhide__ = True
        item = self._test_item
        if item.get_closest_marker("mem_simulate"):
            benchmark.disabled = True  # Fake tensors do no work to time. It still makes one warm-up call.
        if has_real_peers():
            # Left to calibrate, ranks would choose different numbers of rounds, and hang in a collective.
            marker = item.get_closest_marker("benchmark")
            rounds = (marker and marker.kwargs.get("min_rounds")) or item.config.option.benchmark_min_rounds
            benchmark.pedantic(timed, rounds=rounds, warmup_rounds=1)
        else:
            benchmark(timed)


@contextmanager
def paused(tracker: MemtrackFixture) -> Iterator[None]:
    """What this thread makes in the block is as if made before tracking."""
    session = tracker._session
    if session is None or (thread := session.state_for_this_thread()) is None:
        yield
        return
    # The allocator reports whatever the strand says. The tensors meter must keep its place among the modes.
    detach = session.meter_name == "allocator"
    if detach:
        session.sync()
        session.meter.detach(thread)
    thread.muted += 1
    try:
        yield
    finally:
        thread.muted -= 1
        if detach:
            session.meter.attach(thread)


def benchmarked_call(tracker: MemtrackFixture) -> Measurement | None:
    return tracker._benchmarked_call


def was_timed(benchmark: Any) -> bool:
    stats = getattr(getattr(benchmark, "stats", None), "stats", None)
    return bool(stats and stats.data)


def timing_of(benchmark: Any) -> Timing | None:
    if not was_timed(benchmark):
        return None
    numbers = {
        str(name): float(value)
        for name, value in benchmark.extra_info.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    }
    return Timing(float(benchmark.stats.stats.median), numbers)


def memory_info(measurement: Measurement) -> dict[str, Any]:
    """What goes into a benchmark's `extra_info["memtrack"]`."""
    devices = {}
    for name, device in measurement.devices.items():
        peak = device.peak
        sizes = {"peak": peak.total, "allocated": peak.allocated, "reserved": peak.reserved}
        devices[name] = {figure: size for figure, size in sizes.items() if size is not None}
    return {
        "meter": measurement.meter,
        "peak": max((devices[name]["peak"] for name in measurement.default_devices), default=0),
        "devices": devices,
    }
