"""Says when garbage may be about to fill the real machine, since Python's automatic collection is off."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import torch

from ...torchlib import private

_SECONDS_BETWEEN_READINGS = 0.05
_SLOWER_IF_SIMULATED = 10  # Its tensors take no memory, and each reading opens files through the sandbox.
_SHARE_OF_FREE = 0.25  # Other processes, such as xdist's workers, may be growing too.
_LEAST_GROWTH = 64 * 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_process = cache(psutil.Process)  # Making one costs as much as a reading.


class MemoryPressure:
    def __init__(self) -> None:
        self._lowest: dict[int | None, int] = {}  # Bytes in use, by GPU. None is the host.
        self._next_reading = 0.0

    def is_high(self) -> bool:
        """Whether the host or a GPU has grown by a good share of its free memory since `reset`."""
        if (now := time.monotonic()) < self._next_reading:
            return False
        self._next_reading = now + _SECONDS_BETWEEN_READINGS * (
            _SLOWER_IF_SIMULATED if _is_simulated() else 1
        )
        for gpu, used in _in_use():
            lowest = self._lowest[gpu] = min(self._lowest.get(gpu, used), used)
            if used - lowest > _LEAST_GROWTH and used - lowest > _free(gpu, used) * _SHARE_OF_FREE:
                return True
        return False

    def reset(self) -> None:
        self._lowest = dict(_in_use())


def _is_simulated() -> bool:
    return any(isinstance(mode, private.FakeTensorMode) for mode in private.active_modes())


def _in_use() -> Iterator[tuple[int | None, int]]:
    yield None, _process(os.getpid()).memory_info().rss
    if not _is_simulated() and torch.cuda.is_initialized():
        yield from ((gpu, torch.cuda.memory_allocated(gpu)) for gpu in range(torch.cuda.device_count()))


def _free(gpu: int | None, used: int) -> int:
    if gpu is not None:
        return torch.cuda.mem_get_info(gpu)[0] + torch.cuda.memory_reserved(gpu) - used
    free: int = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:  # psutil reports the whole machine.
        with suppress(OSError, ValueError):  # No such file, or "max".
            free = min(free, int(Path(limit).read_text()) - used)
    return free
