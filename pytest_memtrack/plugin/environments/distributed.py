"""The `mem_distributed` marker."""

from __future__ import annotations

import dataclasses
import os
import sys
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from ...distributed import torchrun
from ...engine.extensions import Extension, of_group
from ...engine.traces import Traces
from ...errors import MemtrackError
from ...measurement import Measurement
from ...patches import Patches, restore_environment
from .. import child
from ..config.markers import marker_arguments, one_of
from .base import EXTENSIONS, start_with_test

MARKER = "mem_distributed"
DEFAULT_TIMEOUT = 30
# Far more processes than one machine can run is a mistake for the fake backend.
MOST_LOCAL_RANKS = 32
FAKE_RANKS = child.Launch("fake ranks", prepare="pytest_memtrack.tracker", forks=True)
_TRACES = pytest.StashKey[Traces]()  # Of the last fake rank that pytest's own process played.


@dataclass(frozen=True)
class Group:
    world_size: int
    backend: str
    rank: int | tuple[int, ...]  # A tuple, even of one, is played in a child and reported by rank.
    timeout: float


def parse_group(
    world_size: object, *, backend: object = "fake", rank: object = 0, timeout: object = DEFAULT_TIMEOUT
) -> Group:
    if not isinstance(world_size, int) or isinstance(world_size, bool) or world_size < 1:
        raise ValueError(f"world_size: {world_size!r} is not valid; write a number of ranks, 1 or more")
    backend = one_of("backend", backend, ("fake", "gloo", "nccl"))
    rank = _parse_rank(rank, world_size)
    if rank and backend != "fake":
        raise ValueError(f'rank: {backend} runs every rank; leave rank out, or choose backend="fake"')
    if not isinstance(timeout, int | float) or isinstance(timeout, bool) or not 0 < timeout <= 1e6:
        raise ValueError(f"timeout: {timeout!r} is not valid; write seconds, above 0 and up to 1000000")
    if (
        backend != "fake"
        and world_size > max(MOST_LOCAL_RANKS, os.cpu_count() or 1)
        and not torchrun.real_place()
    ):
        raise ValueError(
            f'world_size: {backend} would start {world_size} processes; choose backend="fake" or use torchrun'
        )
    return Group(world_size, backend, rank, timeout)


def _parse_rank(rank: object, world_size: int) -> int | tuple[int, ...]:
    several = isinstance(rank, tuple | list | range)
    ranks = list(rank) if isinstance(rank, tuple | list | range) else [rank]
    valid = sorted({each for each in ranks if type(each) is int and 0 <= each < world_size})
    if not valid or len(valid) < len(ranks):
        raise ValueError(
            f"rank: {rank!r} is not valid; choose from 0 to {world_size - 1}, or a tuple of different ones"
        )
    return tuple(valid) if several else valid[0]


def _wanted(item: pytest.Item) -> Group | None:
    mark = item.get_closest_marker(MARKER)
    if mark is None:
        return None
    group = marker_arguments(item, mark, parse_group)
    if group.backend != "fake" and item.get_closest_marker("mem_simulate"):
        raise MemtrackError(
            f"Bad {MARKER} marker on {item.nodeid}: backend: {group.backend} cannot send the fake tensors of "
            'mem_simulate; choose backend="fake"'
        )
    return group


def _spoilt(config: pytest.Config) -> bool:
    """Whether a library in this process may have cached an earlier fake rank's group or place."""
    return _TRACES in config.stash and config.stash[_TRACES].certain()


def _route(item: pytest.Item) -> child.Launch | None:
    try:
        group = _wanted(item)
    except MemtrackError:  # Set-up reports it.
        return None
    if group is not None and isinstance(group.rank, tuple):
        item.stash[child.PLAYED] = group.rank
        return FAKE_RANKS
    if group is not None and group.backend == "fake" and _spoilt(item.config):
        return FAKE_RANKS
    if group is None or group.backend == "fake" or torchrun.real_place() or child.is_skipped(item):
        return None
    item.stash[child.PATIENCE] = group.timeout
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    env = {
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),  # As torchrun does.
    }
    return child.Launch(
        MARKER,
        # Not left to the first test, where one rank's slow import would eat into the timeout.
        prepare="pytest_memtrack.tracker",
        env=tuple(env.items()),
        ranks=group.world_size,
    )


@pytest.hookimpl(trylast=True)  # A simulated GPU has its own child, which plays ranks too.
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f'{MARKER}(world_size, *, backend="fake", rank=0, timeout={DEFAULT_TIMEOUT}): run with a default '
        'process group. With "fake" it plays each given rank; "gloo" and "nccl" start real ranks.',
    )
    child.add_router(config, _route)


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Runs after skip markers are honoured, and before any fixture.
    if torchrun.real_place():
        item.stash.setdefault(EXTENSIONS, {})[MARKER] = Extension(describe=_with_torchrun_rank)
    if child.assignment(item.config):  # Before any environment starts.
        start_with_test(item, lambda stack: child.isolate(item, _setting))
    if group := _wanted(item):
        start_with_test(item, partial(_make_group, item, group))


def _setting(item: pytest.Item) -> object:
    """Tests may share a process only if this is equal. One of several ranks shares with none."""
    marks = [item.get_closest_marker(name) for name in (MARKER, "mem_simulate")]
    several = marks[0] is not None and not isinstance(marks[0].kwargs.get("rank", 0), int)
    return object() if several else repr(marks)


def _make_group(item: pytest.Item, group: Group, stack: ExitStack) -> None:
    rank, context = _group_context(item, group)
    if group.backend == "fake" and child.assignment(item.config) is None:
        stack.callback(restore_environment, dict(os.environ))  # Libraries keep their state there too.
        item.config.stash[_TRACES] = Traces(stack.enter_context(Patches()))
    stack.enter_context(context)
    played = (group.rank if isinstance(group.rank, int) else rank) if group.backend == "fake" else None
    item.stash.setdefault(EXTENSIONS, {})[MARKER] = of_group(group.world_size, rank, played)


def _group_context(item: pytest.Item, group: Group) -> tuple[int | None, AbstractContextManager[Any]]:
    from ...distributed import groups

    task = child.assignment(item.config)
    if group.backend == "fake" and isinstance(group.rank, int) and not (task and task.until):
        return None, groups.fake_group(group.world_size, group.rank, child.post(item, FAKE_RANKS))
    if group.backend != "fake" and (launched := torchrun.real_place()):
        rank, world_size = launched
        if world_size != group.world_size:
            raise MemtrackError(
                f"{item.nodeid} asks for {group.world_size} ranks, but torchrun started {world_size}. "
                "Start as many, or run plain pytest, which starts the ranks itself."
            )
        return rank, groups.torchrun_group(group.backend, rank, world_size, item.nodeid, group.timeout)
    if task is None:
        raise MemtrackError(
            f"{item.nodeid} needs a process for each rank, but another plugin ran it in this process. "
            'Turn that plugin off for this test, or choose backend="fake" and a single rank.'
        )
    if group.backend == "fake":
        return task.rank, groups.fake_group(group.world_size, task.rank, child.post(item, FAKE_RANKS))
    return task.rank, groups.local_group(
        group.backend, task.rank, group.world_size, task.rendezvous, group.timeout
    )


def _with_torchrun_rank(measurement: Measurement) -> Measurement:
    """Under torchrun, a test that communicates through a group of its own also has figures for each rank."""
    launched = torchrun.real_place()
    if launched and measurement.collective_totals and measurement.simulated is None:
        return dataclasses.replace(measurement, rank=launched[0], world_size=launched[1])
    return measurement
