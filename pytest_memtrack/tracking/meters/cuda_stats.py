"""Reads `allocated` and `reserved` from the CUDA caching allocator, real or simulated."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ...patches import Patches
from ...torchlib.private import clear_cublas_workspaces


class Reading(NamedTuple):
    allocated: int = 0
    reserved: int = 0


def clear_caches() -> None:
    """Forget what earlier tests left in the allocator, so that test order does not move the figures."""
    if torch.cuda.is_initialized():
        if torch.cuda.memory_allocated():
            gc.collect()
        torch.cuda.synchronize()
        clear_cublas_workspaces()
        torch.cuda.empty_cache()


def _read(statistic: str) -> dict[str, Reading]:
    if not torch.cuda.is_initialized():
        return {}
    stats = {f"cuda:{index}": torch.cuda.memory_stats(index) for index in range(torch.cuda.device_count())}
    return {
        device: Reading(*(figures.get(f"{name}_bytes.all.{statistic}", 0) for name in Reading._fields))
        for device, figures in stats.items()
    }


class CudaStats:
    def __init__(self, patches: Patches) -> None:
        self._at_start = _read("current")
        self._highest: dict[str, Reading] = {}
        self._final: dict[str, Reading] | None = None
        self.reset_peak()
        # The program may reset torch's peaks for its own purposes.
        for owner in (torch.cuda, torch.cuda.memory, torch.accelerator):
            if hasattr(owner, "reset_peak_memory_stats"):
                patches.wrap(owner, "reset_peak_memory_stats", self._keeping_peaks)

    def current(self) -> dict[str, Reading]:
        return _read("current") if self._final is None else self._final

    def highest(self) -> dict[str, Reading]:
        if self._final is None:
            for device, reading in _read("peak").items():
                self._highest[device] = Reading(*map(max, reading, self._highest.get(device, reading)))
        return self._highest

    def reset_peak(self) -> None:
        for device, reading in _read("peak").items():
            if reading.reserved:  # Torch refuses to reset a device that it has never used.
                torch.cuda.reset_peak_memory_stats(device)
        self._highest = {}

    def stop(self) -> None:
        self.highest()
        self._final = self.current()

    def without_older(self, device: str, reading: Reading, counted_older: int, total: int) -> Reading:
        """Leave out of `allocated` the storage from before tracking that the tracker does not count."""
        uncounted = max(self._at_start.get(device, Reading()).allocated - counted_older, 0)
        # Some of it may have been freed since, which the allocator does not tell apart.
        return reading._replace(allocated=max(reading.allocated - uncounted, min(total, reading.allocated)))

    def _keeping_peaks(self, reset: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(reset)
        def keep_then_reset(*args: Any, **kwargs: Any) -> Any:
            self.highest()
            return reset(*args, **kwargs)

        return keep_then_reset
